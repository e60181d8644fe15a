include(compute.cmake)

drover_library(drover_training
  SOURCES hot_rows.cpp load_model.cpp training.cpp
          inference/evaluation.cpp inference/inference.cpp inference/layerwise.cpp inference/sampled.cpp
          results/all_nodes.cpp results/key_columns.cpp results/listed_edges.cpp
          results/listed_nodes.cpp results/listing.cpp results/prediction.cpp
          results/prediction_formats.cpp results/result_files.cpp results/result_table.cpp
          tasks/task.cpp
  USES drover_client drover_compute)

# Each folder of tasks/ registers itself. Its head is in drover_compute.
file(GLOB_RECURSE tasks CONFIGURE_DEPENDS tasks/*.cpp)
list(REMOVE_ITEM tasks ${heads} ${CMAKE_CURRENT_SOURCE_DIR}/tasks/task.cpp)
drover_library(drover_tasks SOURCES ${tasks} USES drover_training)
set_target_properties(drover_tasks PROPERTIES UNITY_BUILD OFF) # As for drover_models.

add_library(drover_trainer OBJECT openmp_registration.cpp trainer.cpp)
target_link_libraries(drover_trainer PUBLIC
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,drover_tasks,drover_models>" drover_main rt ${CMAKE_DL_LIBS})
drover_program(drover-trainer SOURCES main.cpp USES drover_trainer)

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
