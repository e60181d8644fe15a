pkg_check_modules(xxhash REQUIRED libxxhash)

drover_library(drover_base
  SOURCES error.cpp fd.cpp files.cpp format.cpp hash.cpp mapping.cpp process.cpp table.cpp text.cpp units.cpp)
# xxHash is used as a header, which keeps the supervisor static.
target_include_directories(drover_base SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})

drover_library(drover_async SOURCES async.cpp USES drover_base PkgConfig::asio Threads::Threads)
# GCC pairs Asio's allocator for coroutine frames wrongly, once it has inlined half of it.
target_compile_options(drover_async PUBLIC -Wno-mismatched-new-delete)
