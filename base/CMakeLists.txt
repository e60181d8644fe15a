pkg_check_modules(xxhash REQUIRED libxxhash)

drover_library(drover_base
  SOURCES cgroups.cpp element_type.cpp error.cpp fd.cpp files.cpp format.cpp hash.cpp
          local_socket.cpp mapping.cpp memory.cpp process.cpp procfs.cpp table.cpp terminal.cpp
          text.cpp units.cpp
  USES drover_json)
# xxHash is used as a header, which keeps the supervisor static.
target_include_directories(drover_base SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
if(DROVER_SANITIZE)
  # Every launch hashes whole programs.
  set_source_files_properties(hash.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
endif()

drover_library(drover_async SOURCES async.cpp USES drover_base PkgConfig::asio Threads::Threads)
# GCC pairs Asio's allocator for coroutine frames wrongly, once it has inlined half of it.
target_compile_options(drover_async PUBLIC -Wno-mismatched-new-delete)

# Apart, since the static supervisor reads no text of the user's.
find_package(Iconv REQUIRED)
drover_library(drover_encoding SOURCES encoding.cpp USES drover_base Iconv::Iconv)

find_package(tomlplusplus 3 REQUIRED)
drover_library(drover_document SOURCES document.cpp USES drover_encoding)
target_link_libraries(drover_document PRIVATE tomlplusplus::tomlplusplus)

# Static, for the supervisor.
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
drover_library(drover_compression SOURCES compression.cpp USES drover_base ${ZSTD_ARCHIVE} Threads::Threads)
target_include_directories(drover_compression SYSTEM PRIVATE ${ZSTD_INCLUDE_DIR})

find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
drover_library(drover_certificates SOURCES certificates.cpp USES drover_base OpenSSL::Crypto)
