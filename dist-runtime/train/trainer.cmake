# drover-trainer, and the libraries that it is made of. The GPU kit builds these too, with the
# PyTorch of the machine that it runs on.

find_package(OpenMP REQUIRED COMPONENTS CXX)
set(here ${CMAKE_CURRENT_LIST_DIR})

file(GLOB heads CONFIGURE_DEPENDS ${here}/tasks/*/head*.cpp)
file(GLOB compute CONFIGURE_DEPENDS
  ${here}/collectives/*.cpp ${here}/learner/*.cpp ${here}/operators/*.cpp)
drover_library(drover_compute SOURCES ${compute} ${heads}
  USES drover_batch drover_kernels torch OpenMP::OpenMP_CXX)
set_source_files_properties(${here}/operators/attend.cpp ${here}/operators/weighted_sums.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-math-errno")
target_compile_definitions(drover_compute PRIVATE USE_C10D_GLOO)
find_path(GLOO_INCLUDE_DIR gloo/context.h HINTS ${TORCH_INSTALL_PREFIX}/include)
if(NOT GLOO_INCLUDE_DIR)
  target_include_directories(drover_compute SYSTEM PRIVATE ${here}/collectives/gloo_declarations)
endif()

# Each file of models/ registers itself, so programs link this library whole.
file(GLOB models CONFIGURE_DEPENDS ${here}/models/*.cpp)
drover_library(drover_models SOURCES ${models} USES drover_compute)

file(GLOB training CONFIGURE_DEPENDS ${here}/inference/*.cpp ${here}/results/*.cpp)
drover_library(drover_training
  SOURCES ${training} ${here}/hot_rows.cpp ${here}/load_model.cpp ${here}/tasks/task.cpp
          ${here}/training.cpp
  USES drover_client drover_compute)

# Each folder of tasks/ registers itself. Its head is in drover_compute.
file(GLOB tasks CONFIGURE_DEPENDS ${here}/tasks/*/*.cpp)
list(REMOVE_ITEM tasks ${heads})
drover_library(drover_tasks SOURCES ${tasks} USES drover_training)

# Only these are joined. A new model or task begins as a copy of another, with the same private names.
set(joined ${models} ${tasks})
list(FILTER joined INCLUDE REGEX
  "/models/(gat|gcn|plain|rgcn|sage)\\.cpp$|/tasks/(classification|link_prediction|regression)/")
set_source_files_properties(${joined} PROPERTIES UNITY_GROUP built_in)
set_target_properties(drover_models drover_tasks PROPERTIES UNITY_BUILD_MODE GROUP)
# LibTorch's headers are most of the work, so they are read as seldom as can be.
set_target_properties(drover_compute drover_training PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

add_library(drover_trainer OBJECT ${here}/openmp_registration.cpp ${here}/trainer.cpp)
target_link_libraries(drover_trainer PUBLIC
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,drover_tasks,drover_models>" drover_main rt ${CMAKE_DL_LIBS})
drover_program(drover-trainer SOURCES ${here}/main.cpp USES drover_trainer)

# Each is an object of its own, so that a test can link a stand-in for the GPU in its place.
set_source_files_properties(${here}/cuda/gpu.cpp ${here}/cuda/no_gpu.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(NOT DROVER_CUDA)
  target_sources(drover_compute PRIVATE ${here}/cuda/no_gpu.cpp)
  return()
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
