set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS waits/sitecustomize.py)
file(READ waits/sitecustomize.py hook_source)
configure_file(waits/hook_source.hpp.in generated/hook_source.hpp @ONLY)

drover_library(drover_supervision
  SOURCES host/dgl_resources.cpp host/gpu_memory.cpp host/memory_history.cpp host/network.cpp
          host/segments.cpp host/snapshots.cpp host/socket_diag.cpp host/sockets.cpp host/staging.cpp
          host/storage.cpp host/survey.cpp
          host/written_files.cpp process/child.cpp process/environment.cpp process/gang.cpp
          process/handover.cpp process/ledger.cpp process/lines.cpp process/progress_reports.cpp
          process/process_table.cpp process/tree.cpp
          service/gpu_watch.cpp service/helper_commands.cpp service/keeper.cpp
          service/last_checkpoint.cpp service/preparation.cpp service/shm_watch.cpp
          service/teardown.cpp service/worker.cpp service/workspace.cpp waits/classify.cpp
          waits/inspector.cpp waits/python_hook.cpp waits/threads.cpp
  USES drover_transfer drover_async)
set_source_files_properties(waits/python_hook.cpp
  PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}/generated")

# The kernel's tcp.h cannot be read beside the C library's.
set_source_files_properties(host/socket_diag.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

drover_program(drover-supervisor SOURCES main.cpp USES drover_supervision)
if(NOT DROVER_SANITIZE)
  # It is uploaded to hosts that have nothing else, so it is static, and stripped to be small.
  target_link_options(drover-supervisor PRIVATE -static $<$<CONFIG:Release>:-s>)
  set_target_properties(drover-supervisor PROPERTIES SKIP_BUILD_RPATH ON INSTALL_RPATH "")
endif()
