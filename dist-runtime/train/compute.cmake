# The operators, the models and the losses. They need LibTorch and nothing else, not even
# this project's other libraries, so that they can be built on any machine that has PyTorch.

option(DROVER_CUDA "Train on GPUs; needs nvcc and a LibTorch with CUDA and NCCL" OFF)
if(DROVER_CUDA AND NOT DEFINED TORCH_CUDA_ARCH_LIST)
  set(TORCH_CUDA_ARCH_LIST "$ENV{TORCH_CUDA_ARCH_LIST}")
  if(NOT TORCH_CUDA_ARCH_LIST)
    # What both CUDA 12 and 13 compile for. Later GPUs compile the PTX when they first meet it.
    set(TORCH_CUDA_ARCH_LIST "7.5;8.0;9.0+PTX")
  endif()
endif()

find_package(Torch REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
include(${drover_root}/cmake/kernels.cmake)

set(here ${CMAKE_CURRENT_LIST_DIR})

file(GLOB heads CONFIGURE_DEPENDS ${here}/tasks/*/head*.cpp)
drover_library(drover_compute
  SOURCES ${here}/collectives/gradient_buckets.cpp ${here}/collectives/group.cpp
          ${here}/learner/learner.cpp ${here}/learner/network.cpp ${here}/learner/tensor_pool.cpp
          ${here}/operators/dense_layer.cpp ${here}/operators/edge_operators.cpp
          ${here}/operators/operators.cpp ${heads}
  USES drover_batch drover_row_kernels drover_layer_kernels torch OpenMP::OpenMP_CXX)
set_source_files_properties(${here}/operators/edge_operators.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-math-errno")

# Each file of models/ registers itself, so programs link this library whole.
file(GLOB models CONFIGURE_DEPENDS ${here}/models/*.cpp)
drover_library(drover_models SOURCES ${models} USES drover_compute)
# A new model begins as a copy of another, with the same private names.
set_target_properties(drover_models PROPERTIES UNITY_BUILD OFF)

find_path(GLOO_INCLUDE_DIR gloo/context.h HINTS ${TORCH_INSTALL_PREFIX}/include)
if(NOT GLOO_INCLUDE_DIR)
  target_include_directories(drover_compute SYSTEM PRIVATE ${here}/collectives/gloo_declarations)
endif()
# So that clang-tidy finds its compile command.
set_source_files_properties(${here}/cuda/gpu.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(drover_compute PRIVATE USE_C10D_GLOO)

if(NOT DROVER_CUDA)
  target_sources(drover_compute PRIVATE ${here}/cuda/no_gpu.cpp)
  return()
endif()

if(NOT TARGET torch_cuda)
  message(FATAL_ERROR "DROVER_CUDA needs a LibTorch with CUDA; ${TORCH_INSTALL_PREFIX} has none")
endif()
if(CUDAToolkit_VERSION VERSION_LESS 12.5)
  message(FATAL_ERROR "LibTorch needs the runtime of CUDA 12.5 or later, not ${CUDAToolkit_VERSION}")
endif()
# It must be the one that LibTorch was built with. PyTorch's wheels keep that in a package beside them.
find_path(NCCL_INCLUDE_DIR nccl.h PATHS ${TORCH_INSTALL_PREFIX}/../nvidia/nccl/include NO_DEFAULT_PATH)
find_path(NCCL_INCLUDE_DIR nccl.h REQUIRED)

# Apart, so that nvcc sees no header and no flag of LibTorch's.
drover_library(drover_cuda_kernels SOURCES ${here}/cuda/launch.cu USES CUDA::cudart)
target_compile_options(drover_cuda_kernels PRIVATE --expt-relaxed-constexpr)
set_target_properties(drover_cuda_kernels PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Shared)

target_sources(drover_compute PRIVATE ${here}/cuda/gpu.cpp)
target_compile_definitions(drover_compute PRIVATE USE_C10D_NCCL)
target_include_directories(drover_compute SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_link_libraries(drover_compute PUBLIC drover_cuda_kernels)
