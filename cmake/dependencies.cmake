# The libraries that several folders use.

# Always the same flag, so that the presets share their cached objects.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(CLI11 2.4 REQUIRED)
pkg_check_modules(asio REQUIRED IMPORTED_TARGET asio)

# What base/json.hpp and protocol/reflection.hpp are made of. All three are headers.
find_package(nlohmann_json 3.11 REQUIRED)
find_package(magic_enum 0.9.7 REQUIRED)
find_path(PFR_INCLUDE_DIR boost/pfr/core_name.hpp REQUIRED)
add_library(drover_json INTERFACE)
target_link_libraries(drover_json INTERFACE nlohmann_json::nlohmann_json magic_enum::magic_enum)
target_include_directories(drover_json SYSTEM INTERFACE ${PFR_INCLUDE_DIR})
