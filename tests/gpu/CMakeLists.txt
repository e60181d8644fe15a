# A project of its own for tests/gpu/run, and a part of Drover's, where the checks run on the CPU.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(DroverGpuChecks LANGUAGES C CXX)
  include(../../cmake/targets.cmake)
  include(../../dist-runtime/train/compute.cmake)
endif()

drover_program(gpu-checks
  SOURCES kernels.cpp main.cpp models.cpp training.cpp
          ../pipeline/stress.cpp ../pipeline/threaded_device.cpp
  USES "$<LINK_LIBRARY:WHOLE_ARCHIVE,drover_models>")
