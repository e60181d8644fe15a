drover_program(drover-bench
  SOURCES delayed_link.cpp encryption.cpp endurance.cpp graphs.cpp growth.cpp launches.cpp
          loaders.cpp main.cpp memory.cpp models.cpp partitioning.cpp recovery.cpp sampling.cpp scale.cpp supervision.cpp
          python.cpp steps.cpp tables.cpp training.cpp workload.cpp
  USES drover_harness drover_grpc drover_simulation)
set_source_files_properties(partitioning.cpp
  PROPERTIES COMPILE_DEFINITIONS METIS_LIBRARY="${METIS_LIBRARY}")
# Its inline functions would otherwise stand in, unoptimised, for those of the library that it times.
target_compile_options(drover-bench PRIVATE -O2)
