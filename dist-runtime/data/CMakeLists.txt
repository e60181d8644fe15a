find_package(gRPC CONFIG REQUIRED)
include(${drover_root}/cmake/kernels.cmake)

# What a server does with a call, without gRPC around it.
drover_library(drover_handlers
  SOURCES embedding/optimizer.cpp embedding/owner.cpp rpc/calls.cpp rpc/handlers.cpp
          sampling/neighbours.cpp
  USES drover_budget drover_row_kernels)

drover_library(drover_data
  SOURCES embedding/exchange.cpp process/control_channel.cpp process/host_graph.cpp
          process/job_process.cpp process/rank_info.cpp rpc/graph_client.cpp rpc/graph_server.cpp
          rpc/partition_book.cpp sampling/batch_builder.cpp sampling/cache.cpp
          sampling/edge_examples.cpp sampling/examples.cpp sampling/feature_reader.cpp
          sampling/hop_sampler.cpp sampling/hot_nodes.cpp sampling/relation_shares.cpp
          sampling/row_fetcher.cpp sampling/schedule.cpp streams/producer.cpp
          streams/stream_memory.cpp streams/stream_service.cpp
  USES drover_handlers drover_batch gRPC::grpc++)
set_source_files_properties(embedding/optimizer.cpp embedding/owner.cpp sampling/feature_reader.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-math-errno")
# gRPC's headers must be read as its libraries were built, also in a build with assertions.
set_source_files_properties(rpc/graph_client.cpp rpc/graph_server.cpp
  PROPERTIES COMPILE_DEFINITIONS NDEBUG)

# Apart, since it acts on the whole process.
drover_library(drover_main SOURCES process/program.cpp USES drover_data)
drover_program(drover-server SOURCES server_main.cpp USES drover_main)
drover_program(drover-sampler SOURCES sampler_main.cpp USES drover_main)
