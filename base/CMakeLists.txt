pkg_check_modules(xxhash REQUIRED libxxhash)

drover_library(drover_base
  SOURCES error.cpp fd.cpp files.cpp format.cpp hash.cpp mapping.cpp process.cpp text.cpp units.cpp)
# xxHash is used as a header, which keeps the supervisor static.
target_include_directories(drover_base SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
