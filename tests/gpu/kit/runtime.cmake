# What the GPU kit's trainer needs that has no LibTorch in it. The kit may meet another compiler,
# whose templates must not take the place of these: hence a shared library that binds to itself.

set(archives drover_base drover_graph drover_catalog drover_protocol drover_budget drover_batch
  drover_kernels drover_handlers drover_data drover_grpc drover_termination
  drover_main drover_certificates drover_collectives drover_checkpoints drover_client)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archive_files)

file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/empty.c" CONTENT "")
add_library(drover_kit_runtime SHARED EXCLUDE_FROM_ALL "${PROJECT_BINARY_DIR}/empty.c")
target_link_libraries(drover_kit_runtime PRIVATE ${archives})
target_link_options(drover_kit_runtime PRIVATE
  LINKER:-Bsymbolic,--no-undefined,--whole-archive ${archive_files} LINKER:--no-whole-archive)
set_target_properties(drover_kit_runtime PROPERTIES
  INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH OFF LINKER_LANGUAGE CXX)
