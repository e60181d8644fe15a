cmake_minimum_required(VERSION 3.28)
project(Drover VERSION 0.1.0 LANGUAGES C CXX)

option(DROVER_RUNTIME "Build the runtime too; without it, LibTorch and gRPC are not needed" ON)
option(DROVER_TRAINER "Build the runtime's trainer too; without it, LibTorch is not needed" ON)
option(DROVER_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# Where an installation has its libraries, and so has a host's copy of any build.
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib/drover")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Or CMake would pad the rpath with an empty entry, which means the current directory.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

include(CTest)
include(cmake/targets.cmake)
if(DROVER_SANITIZE)
  include(cmake/sanitizers.cmake)
endif()

include(cmake/dependencies.cmake)

configure_file(include/drover/version.hpp.in include/drover/version.hpp)

add_subdirectory(base)
add_subdirectory(dist-runtime/graph)
add_subdirectory(catalog)
add_subdirectory(protocol)
add_subdirectory(budget)
add_subdirectory(supervisor)
add_subdirectory(launcher)
set(programs drover drover-supervisor)
if(DROVER_RUNTIME)
  add_subdirectory(dist-runtime/prepare)
  add_subdirectory(dist-runtime/data)
  add_subdirectory(dist-runtime/client)
  list(APPEND programs drover-graph drover-server drover-sampler)
else()
  set(DROVER_TRAINER OFF)
endif()
if(DROVER_TRAINER)
  add_subdirectory(dist-runtime/train)
  list(APPEND programs drover-trainer)
endif()

add_custom_target(programs)
add_dependencies(programs ${programs} list-libraries)

add_subdirectory(man)
include(cmake/install.cmake)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
