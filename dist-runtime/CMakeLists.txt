find_package(gRPC CONFIG REQUIRED)
find_package(CLI11 2.4 REQUIRED)

include(compute.cmake)
include(graph_tools.cmake)

drover_library(drover_sampling
  SOURCES store/client.cpp store/handlers.cpp store/server.cpp sampling/batch_builder.cpp
          sampling/neighbours.cpp sampling/hop_sampler.cpp sampling/hot_nodes.cpp
          sampling/cache.cpp sampling/producer.cpp sampling/row_fetcher.cpp sampling/schedule.cpp
          embedding/exchange.cpp embedding/optimizer.cpp embedding/owner.cpp
  USES drover_graph drover_batch gRPC::grpc++)
set_source_files_properties(embedding/optimizer.cpp embedding/owner.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-math-errno")

drover_library(drover_process
  SOURCES process/link.cpp process/member.cpp
  USES drover_sampling)

drover_library(drover_training
  SOURCES checkpoint/catalog.cpp checkpoint/holding.cpp checkpoint/restoring.cpp
          checkpoint/safetensors.cpp checkpoint/saving.cpp
          trainer/embedding_files.cpp trainer/evaluator.cpp trainer/hot_rows.cpp
          trainer/prediction.cpp trainer/result_table.cpp trainer/training.cpp
  USES drover_process drover_models)

drover_program(drover-graph SOURCES tool/main.cpp USES drover_partition CLI11::CLI11)
drover_program(drover-server SOURCES server/main.cpp USES drover_process)
drover_program(drover-sampler SOURCES sampler/main.cpp USES drover_process)
drover_program(drover-trainer SOURCES trainer/main.cpp USES drover_training rt)
