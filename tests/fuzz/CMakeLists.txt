# The fuzzer, which `./dev fuzz` builds with Clang.
cmake_minimum_required(VERSION 3.28)
project(DroverFuzz VERSION 0 LANGUAGES CXX)

include(../../cmake/targets.cmake)
add_compile_options(-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_compile_definitions(_GLIBCXX_ASSERTIONS DROVER_SOURCE_DIR="${drover_root}")
add_link_options(-fsanitize=fuzzer,address,undefined)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
pkg_check_modules(asio REQUIRED IMPORTED_TARGET asio)
configure_file(../../include/drover/version.hpp.in include/drover/version.hpp)
add_subdirectory(../../base base EXCLUDE_FROM_ALL)
add_subdirectory(../../protocol protocol EXCLUDE_FROM_ALL)
add_subdirectory(../../launcher launcher EXCLUDE_FROM_ALL)
include(../../dist-runtime/graph_tools.cmake)

# A server's handlers, without gRPC around them.
set(handlers embedding/optimizer.cpp embedding/owner.cpp kernels/kernels.cpp sampling/neighbours.cpp
  store/handlers.cpp)
list(TRANSFORM handlers PREPEND ../../dist-runtime/)

drover_program(drover-fuzz
  SOURCES control.cpp files.cpp main.cpp requests.cpp targets.cpp ${handlers}
          ../harness/plans.cpp ../harness/program.cpp ../harness/simulation.cpp ../inputs/fixtures.cpp
  USES drover_partition drover_telling)
