drover_library(drover_graph
  SOURCES edge_split.cpp manifest.cpp manifest_file.cpp message_index.cpp part.cpp relations.cpp
          shard.cpp verify.cpp
  USES drover_base)
