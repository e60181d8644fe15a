find_package(gRPC CONFIG REQUIRED)
include(${drover_root}/cmake/kernels.cmake)

# What a server does with a call, without gRPC around it.
drover_library(drover_handlers
  SOURCES embedding/optimizer.cpp embedding/owner.cpp embedding/tables.cpp sampling/edge_picker.cpp
          rpc/calls.cpp rpc/handlers.cpp rpc/mailboxes.cpp sampling/neighbours.cpp
          sampling/picked_edges.cpp
  USES drover_budget drover_kernels)

drover_library(drover_data
  SOURCES embedding/exchange.cpp loaders/buffer_pool.cpp loaders/gather.cpp loaders/id_index.cpp
          loaders/loader_service.cpp loaders/messages.cpp sampling/edge_sampler.cpp
          loaders/subgraph_builder.cpp loaders/subgraph_nodes.cpp loaders/time_filter.cpp process/control_channel.cpp
          process/host_graph.cpp process/job_process.cpp process/rank_info.cpp rpc/original_ids.cpp rpc/part_arrays.cpp
          rpc/partition_book.cpp rpc/relay.cpp sampling/batch_builder.cpp sampling/cache.cpp
          sampling/edge_batch.cpp sampling/edge_table.cpp sampling/link_examples.cpp
          sampling/picked_blocks.cpp sampling/examples.cpp sampling/feature_reader.cpp
          sampling/hop_sampler.cpp sampling/hot_nodes.cpp sampling/input_sums.cpp
          sampling/listed_examples.cpp sampling/relation_shares.cpp
          sampling/row_fetcher.cpp sampling/schedule.cpp streams/producer.cpp
          streams/stream_memory.cpp streams/stream_service.cpp
  USES drover_handlers drover_batch)
# Apart, since the Python package must not link it.
drover_library(drover_grpc SOURCES rpc/credentials.cpp rpc/graph_server.cpp rpc/grpc_client.cpp
  USES drover_certificates drover_data gRPC::grpc++ absl::log_globals)
set_source_files_properties(embedding/optimizer.cpp embedding/owner.cpp sampling/edge_picker.cpp
  loaders/subgraph_builder.cpp sampling/feature_reader.cpp sampling/input_sums.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-math-errno")
# gRPC's headers must be read as its libraries were built, also in a build with assertions.
set_source_files_properties(rpc/graph_server.cpp rpc/grpc_client.cpp
  PROPERTIES COMPILE_DEFINITIONS NDEBUG)

# Apart, since they act on the whole process.
drover_library(drover_termination SOURCES process/termination.cpp USES drover_data)
drover_library(drover_main SOURCES process/program.cpp USES drover_grpc drover_termination)
drover_program(drover-server SOURCES server_main.cpp USES drover_main)
drover_program(drover-sampler SOURCES sampler_main.cpp USES drover_main)
