drover_library(drover_collectives SOURCES collectives.cpp port_guard.cpp USES drover_data)

drover_library(drover_checkpoints
  SOURCES checkpoint/checkpoint_index.cpp checkpoint/checkpoint_shard.cpp checkpoint/restoring.cpp
          checkpoint/safetensors.cpp checkpoint/saving.cpp
  USES drover_collectives)

drover_library(drover_client
  SOURCES batch_stream.cpp embedding_files.cpp session.cpp trained_model.cpp training_state.cpp
  USES drover_checkpoints drover_grpc)

# For the user's own process, and so without gRPC.
drover_library(drover_command_client
  SOURCES command/command_embeddings.cpp command/command_graph.cpp command/command_session.cpp
          command/local_graph.cpp command/result_files.cpp command/subgraph_stream.cpp
  USES drover_checkpoints)
