# The batches and the CPU's kernels. They need no other library, not even this project's.

find_package(Threads REQUIRED)

set(batch batch.cpp batch_layout.cpp pipeline.cpp ring.cpp)
list(TRANSFORM batch PREPEND ${drover_root}/dist-runtime/data/batch/)
drover_library(drover_batch SOURCES ${batch} USES Threads::Threads)

file(GLOB kernels CONFIGURE_DEPENDS ${drover_root}/dist-runtime/kernels/*.cpp)
drover_library(drover_kernels SOURCES ${kernels})
# So that a program takes only those that it uses.
set_target_properties(drover_kernels PROPERTIES UNITY_BUILD OFF)
# With no fused multiply-add but those that are written, every instruction set rounds alike.
target_compile_options(drover_kernels PRIVATE -ffp-contract=off -fno-trapping-math -fno-math-errno)
if(NOT DROVER_SANITIZE)
  target_compile_options(drover_kernels PRIVATE -O3)
endif()
