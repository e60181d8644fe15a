drover_library(drover_client
  SOURCES batch_stream.cpp checkpoint/checkpoint_index.cpp checkpoint/checkpoint_shard.cpp
          checkpoint/restoring.cpp checkpoint/safetensors.cpp checkpoint/saving.cpp
          embedding_files.cpp session.cpp training_state.cpp
  USES drover_data)
