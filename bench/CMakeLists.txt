drover_program(drover-bench
  SOURCES main.cpp supervision.cpp training.cpp
  USES drover_harness)
