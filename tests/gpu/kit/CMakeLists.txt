# What the kit builds on the GPU's machine: the trainer and gpu-checks, with that machine's PyTorch.
# PyTorch's own CMake files are not used, since a wheel's may look for another CUDA than is there.

cmake_minimum_required(VERSION 3.25)
project(DroverGpuKit LANGUAGES C CXX)
include(../../../cmake/targets.cmake)

set(prefix ${drover_root}/drover)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${prefix}/bin)
set(CMAKE_BUILD_RPATH ${prefix}/lib/drover)
target_include_directories(drover_options SYSTEM INTERFACE ${drover_root}/headers)
target_link_options(drover_options INTERFACE
  LINKER:--allow-shlib-undefined,--disable-new-dtags,--export-dynamic-symbol=shm_open)

foreach(name IN ITEMS drover_batch drover_client drover_kernels drover_main)
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE
    ${prefix}/lib/drover/libdrover_kit_runtime.so ${prefix}/lib/drover/libstdc++.so.6)
endforeach()

# In a wheel they are within the package, and in a conda environment at its root.
find_path(TORCH_INCLUDE_DIR ATen/ATen.h
  PATHS ${TORCH_INSTALL_PREFIX}/include ${PYTHON_PREFIX}/include NO_DEFAULT_PATH REQUIRED)
add_library(torch INTERFACE)
target_include_directories(torch SYSTEM INTERFACE
  ${TORCH_INCLUDE_DIR} ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)
target_compile_definitions(torch INTERFACE USE_DISTRIBUTED)
set(libraries c10 torch_cpu)
if(DROVER_CUDA)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  list(APPEND libraries c10_cuda torch_cuda)
  # The wheels beside PyTorch have the headers of cuBLAS and others, which a toolkit may lack.
  file(GLOB wheel_headers ${TORCH_INSTALL_PREFIX}/../nvidia/*/include)
  list(TRANSFORM wheel_headers PREPEND -idirafter)
  target_compile_options(torch INTERFACE ${wheel_headers})
endif()
foreach(name IN LISTS libraries)
  file(REAL_PATH ${TORCH_INSTALL_PREFIX}/lib/lib${name}.so library)
  target_link_libraries(torch INTERFACE ${library})
endforeach()

include(${drover_root}/dist-runtime/train/trainer.cmake)
set(gpu_source ${drover_root}/dist-runtime/train/cuda/gpu.cpp)
if(NOT DROVER_CUDA)
  set(gpu_source ../stand_in.cpp)
  target_sources(drover-trainer PRIVATE ${gpu_source})
endif()
add_subdirectory(.. checks EXCLUDE_FROM_ALL)

add_library(renamed_gpu OBJECT ${gpu_source})
target_link_libraries(renamed_gpu PRIVATE drover_compute)
target_include_directories(renamed_gpu SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_compile_definitions(renamed_gpu PRIVATE
  USE_C10D_NCCL open_gpu=open_real_gpu survey_gpus=survey_real_gpus)
drover_program(sharing-trainer SOURCES ${drover_root}/dist-runtime/train/main.cpp
  USES drover_trainer renamed_gpu shared_gpu)
