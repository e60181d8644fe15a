option(DROVER_CUDA "Train on GPUs; needs nvcc and a LibTorch with CUDA and NCCL" OFF)
if(DROVER_CUDA AND NOT DEFINED TORCH_CUDA_ARCH_LIST)
  set(TORCH_CUDA_ARCH_LIST "$ENV{TORCH_CUDA_ARCH_LIST}")
  if(NOT TORCH_CUDA_ARCH_LIST)
    # What both CUDA 12 and 13 compile for. Later GPUs compile the PTX when they first meet it.
    set(TORCH_CUDA_ARCH_LIST "7.5;8.0;9.0+PTX")
  endif()
endif()

find_package(Torch REQUIRED)
if(DROVER_CUDA AND NOT TARGET torch_cuda)
  message(FATAL_ERROR "DROVER_CUDA needs a LibTorch with CUDA; ${TORCH_INSTALL_PREFIX} has none")
endif()
if(DROVER_CUDA AND CUDAToolkit_VERSION VERSION_LESS 12.5)
  message(FATAL_ERROR "LibTorch needs the runtime of CUDA 12.5 or later, not ${CUDAToolkit_VERSION}")
endif()

include(trainer.cmake)

# What a user's trainer links. drover-trainer has its own copy, so that it is one file.
add_library(drover_api SHARED)
target_link_libraries(drover_api PRIVATE drover_trainer PUBLIC torch)
target_link_options(drover_api PRIVATE "LINKER:-Bsymbolic-functions,--no-undefined")
# So that on a host, the copies that the launcher names come before what lies at the program's rpath.
target_link_options(drover_api INTERFACE "LINKER:--enable-new-dtags")
target_include_directories(drover_api INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_BINARY_DIR}/include>")
target_compile_features(drover_api INTERFACE cxx_std_20)
set_target_properties(drover_api PROPERTIES
  OUTPUT_NAME drover EXPORT_NAME drover LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
  INSTALL_RPATH "$ORIGIN/drover")
export(TARGETS drover_api NAMESPACE Drover:: FILE "${PROJECT_BINARY_DIR}/DroverTargets.cmake")
configure_file(../../cmake/DroverConfig.cmake.in "${PROJECT_BINARY_DIR}/installed/DroverConfig.cmake" @ONLY)
set(torch_hint "HINTS \"${Torch_DIR}\"")
configure_file(../../cmake/DroverConfig.cmake.in "${PROJECT_BINARY_DIR}/DroverConfig.cmake" @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/DroverConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion)
