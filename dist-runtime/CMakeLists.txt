find_package(gRPC CONFIG REQUIRED)
find_package(CLI11 2.4 REQUIRED)

include(compute.cmake)
include(graph_tools.cmake)

drover_library(drover_sampling
  SOURCES store/client.cpp store/handlers.cpp store/server.cpp sampling/batch_builder.cpp
          sampling/neighbours.cpp sampling/hop_sampler.cpp sampling/hot_nodes.cpp
          sampling/cache.cpp sampling/producer.cpp sampling/row_fetcher.cpp sampling/schedule.cpp
          sampling/edge_examples.cpp sampling/examples.cpp sampling/feature_reader.cpp
          sampling/relation_shares.cpp
          embedding/exchange.cpp embedding/optimizer.cpp embedding/owner.cpp
  USES drover_graph drover_batch gRPC::grpc++)
set_source_files_properties(embedding/optimizer.cpp embedding/owner.cpp sampling/feature_reader.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-math-errno")

drover_library(drover_process
  SOURCES process/link.cpp process/member.cpp
  USES drover_sampling)

drover_library(drover_training
  SOURCES checkpoint/catalog.cpp checkpoint/holding.cpp checkpoint/restoring.cpp
          checkpoint/safetensors.cpp checkpoint/saving.cpp
          trainer/embedding_files.cpp trainer/evaluator.cpp trainer/hot_rows.cpp
          trainer/link_judge.cpp trainer/node_judge.cpp trainer/prediction.cpp
          trainer/prediction_formats.cpp trainer/roc_auc.cpp
          trainer/result_table.cpp trainer/targets.cpp trainer/training.cpp
  USES drover_process drover_models)
add_library(drover_trainer OBJECT trainer/openmp_registration.cpp trainer/trainer.cpp)
target_link_libraries(drover_trainer PUBLIC drover_training rt ${CMAKE_DL_LIBS})

drover_program(drover-graph SOURCES tool/main.cpp USES drover_partition CLI11::CLI11)
drover_program(drover-server SOURCES server/main.cpp USES drover_process)
drover_program(drover-sampler SOURCES sampler/main.cpp USES drover_process)
drover_program(drover-trainer SOURCES trainer/main.cpp USES drover_trainer)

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
configure_file(../cmake/DroverConfig.cmake.in "${PROJECT_BINARY_DIR}/installed/DroverConfig.cmake" @ONLY)
set(torch_hint "HINTS \"${Torch_DIR}\"")
configure_file(../cmake/DroverConfig.cmake.in "${PROJECT_BINARY_DIR}/DroverConfig.cmake" @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/DroverConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion)
