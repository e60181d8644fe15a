drover_library(drover_budget
  SOURCES batch_size.cpp footprint.cpp part_sums.cpp working_set.cpp
  USES drover_protocol)
