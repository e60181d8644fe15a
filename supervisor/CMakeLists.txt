drover_library(drover_supervision
  SOURCES host/cargo.cpp host/gpu_memory.cpp host/network.cpp host/segments.cpp
          host/sockets.cpp host/storage.cpp host/survey.cpp host/tenancy.cpp host/witness.cpp
          process/census.cpp process/child.cpp process/environment.cpp process/gang.cpp
          process/ledger.cpp process/lines.cpp process/tree.cpp
          service/errands.cpp service/gpu_watch.cpp service/keeper.cpp service/preparation.cpp
          service/shm_watch.cpp service/stacks.cpp service/teardown.cpp service/worker.cpp
  USES drover_protocol drover_async)

drover_program(drover-supervisor SOURCES main.cpp USES drover_supervision)
if(NOT DROVER_SANITIZE)
  # It is uploaded to hosts that have nothing else, so it is static, and stripped to be small.
  target_link_options(drover-supervisor PRIVATE -static $<$<CONFIG:Release>:-s>)
  set_target_properties(drover-supervisor PROPERTIES SKIP_BUILD_RPATH ON INSTALL_RPATH "")
endif()
