# The batch pipeline, the kernels and the models. They need LibTorch and nothing else, not even
# this project's other libraries, so that they can be built on any machine that has PyTorch.

find_package(Torch REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

set(here ${CMAKE_CURRENT_LIST_DIR})

# The part that samplers use too, and that therefore does not link LibTorch.
drover_library(drover_batch
  SOURCES ${here}/batch/batch.cpp ${here}/batch/pipeline.cpp ${here}/batch/ring.cpp
          ${here}/kernels/kernels.cpp
  USES Threads::Threads)
# Without fused multiply-add, every instruction set rounds alike.
set_source_files_properties(${here}/kernels/kernels.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-trapping-math")

drover_library(drover_models
  SOURCES ${here}/models/group.cpp ${here}/models/learner.cpp ${here}/models/operators.cpp
          ${here}/models/sage.cpp
  USES drover_batch torch OpenMP::OpenMP_CXX)

find_path(GLOO_INCLUDE_DIR gloo/context.h HINTS ${TORCH_INSTALL_PREFIX}/include)
if(NOT GLOO_INCLUDE_DIR)
  target_include_directories(drover_models SYSTEM PRIVATE ${here}/models/gloo_declarations)
endif()
target_compile_definitions(drover_models PRIVATE USE_C10D_GLOO)
