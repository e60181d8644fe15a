cmake_minimum_required(VERSION 3.28)
project(Drover VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

include(CTest)
include(cmake/targets.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
pkg_check_modules(asio REQUIRED IMPORTED_TARGET asio)

configure_file(include/drover/version.hpp.in include/drover/version.hpp)

add_subdirectory(base)
add_subdirectory(protocol)
add_subdirectory(dist-runtime)
add_subdirectory(supervisor)
add_subdirectory(launcher)

add_custom_target(programs)
add_dependencies(programs
  drover drover-supervisor drover-graph drover-server drover-sampler drover-trainer drover_api)

add_subdirectory(man)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
