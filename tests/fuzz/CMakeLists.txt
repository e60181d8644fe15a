# The fuzzer, which `./dev fuzz` builds with Clang.
cmake_minimum_required(VERSION 3.28)
project(DroverFuzz VERSION 0 LANGUAGES CXX)

include(../../cmake/targets.cmake)
add_compile_options(-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_compile_definitions(_GLIBCXX_ASSERTIONS DROVER_SOURCE_DIR="${drover_root}")
add_link_options(-fsanitize=fuzzer,address,undefined)

include(../../cmake/dependencies.cmake)
configure_file(../../include/drover/version.hpp.in include/drover/version.hpp)
foreach(folder IN ITEMS base dist-runtime/graph catalog protocol budget launcher dist-runtime/prepare
                        dist-runtime/data)
  add_subdirectory(../../${folder} ${folder} EXCLUDE_FROM_ALL)
endforeach()

drover_program(drover-fuzz
  SOURCES control.cpp files.cpp main.cpp requests.cpp targets.cpp
          ../harness/plans.cpp ../harness/program.cpp ../harness/simulation.cpp ../inputs/fixtures.cpp
  USES drover_handlers drover_partition drover_reporting)
