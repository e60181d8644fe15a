# The batches and the CPU's kernels. They need no other library, not even this project's.

find_package(Threads REQUIRED)

set(batch batch.cpp batch_layout.cpp pipeline.cpp ring.cpp)
list(TRANSFORM batch PREPEND ${drover_root}/dist-runtime/data/batch/)
drover_library(drover_batch SOURCES ${batch} USES Threads::Threads)

drover_library(drover_row_kernels SOURCES ${drover_root}/dist-runtime/data/kernels/row_kernels.cpp)
drover_library(drover_layer_kernels
  SOURCES ${drover_root}/dist-runtime/train/kernels/activation.cpp
          ${drover_root}/dist-runtime/train/kernels/dense.cpp)
foreach(kernels IN ITEMS drover_row_kernels drover_layer_kernels)
  # With no fused multiply-add but those that are written, every instruction set rounds alike.
  target_compile_options(${kernels} PRIVATE -ffp-contract=off -fno-trapping-math)
  if(NOT DROVER_SANITIZE)
    target_compile_options(${kernels} PRIVATE -O3)
  endif()
endforeach()
