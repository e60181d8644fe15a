find_package(gRPC CONFIG REQUIRED)
find_package(CLI11 2.4 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(ZLIB REQUIRED)
find_path(METIS_INCLUDE_DIR metis.h REQUIRED)
find_library(METIS_LIBRARY metis REQUIRED)

include(compute.cmake)

drover_library(drover_graph
  SOURCES graph/part.cpp graph/placement.cpp graph/shard.cpp graph/verify.cpp
  USES drover_protocol)

drover_library(drover_partition
  SOURCES ingest/adjacency.cpp ingest/number_table.cpp ingest/ogb.cpp partition/assign.cpp
          partition/graph_writer.cpp partition/staged_directory.cpp tool/generate.cpp
          tool/inspect.cpp tool/partition.cpp
  USES drover_graph FastFloat::fast_float ZLIB::ZLIB ${METIS_LIBRARY})
target_include_directories(drover_partition SYSTEM PRIVATE ${METIS_INCLUDE_DIR})

drover_library(drover_sampling
  SOURCES store/client.cpp store/handlers.cpp store/server.cpp sampling/batch_builder.cpp
          sampling/neighbours.cpp sampling/hop_sampler.cpp sampling/hot_nodes.cpp
          sampling/producer.cpp
          sampling/row_fetcher.cpp sampling/schedule.cpp
  USES drover_graph drover_batch gRPC::grpc++)

drover_library(drover_process
  SOURCES process/link.cpp process/member.cpp
  USES drover_sampling)

drover_library(drover_training
  SOURCES trainer/evaluator.cpp trainer/hot_rows.cpp trainer/safetensors.cpp trainer/training.cpp
  USES drover_process drover_models)

drover_program(drover-graph SOURCES tool/main.cpp USES drover_partition CLI11::CLI11)
drover_program(drover-server SOURCES server/main.cpp USES drover_process)
drover_program(drover-sampler SOURCES sampler/main.cpp USES drover_process)
drover_program(drover-trainer SOURCES trainer/main.cpp USES drover_training rt)
