find_package(libssh 0.11 REQUIRED)
find_program(SSH_PROGRAM ssh)

# What decides. It does no I/O beyond reading the user's files.
drover_library(drover_decisions
  SOURCES config/access.cpp config/cluster_section.cpp config/command_section.cpp config/config.cpp
          config/config_file.cpp config/dgl_files.cpp config/dgl_flags.cpp config/graphstorm.cpp
          config/hosts.cpp config/subnet.cpp diagnosis/deaths.cpp diagnosis/devices.cpp
          diagnosis/diagnosis.cpp
          diagnosis/exhaustion.cpp diagnosis/hangs.cpp diagnosis/hosts.cpp diagnosis/last_words.cpp
          diagnosis/stacks.cpp diagnosis/strangers.cpp
          diagnosis/wait_graph.cpp job/attempt.cpp job/barrier.cpp
          job/copies.cpp job/forecast.cpp job/hang_watch.cpp job/host_reports.cpp job/host_table.cpp job/job.cpp
          job/lifecycle.cpp job/passes.cpp job/preflight.cpp job/process_messages.cpp
          job/report_check.cpp job/restart_policy.cpp job/stalls.cpp job/stop_requests.cpp
          job/tuning.cpp job/watchdog.cpp plan/addresses.cpp plan/artifacts.cpp plan/explain.cpp
          plan/fingerprint.cpp plan/fitness.cpp plan/gpus.cpp plan/job_spec.cpp plan/matching.cpp
          plan/model_card.cpp plan/nccl.cpp plan/orders.cpp plan/plan.cpp workload/builtin.cpp workload/dgl.cpp
          workload/graph_runtime.cpp workload/python.cpp workload/torchrun.cpp workload/workload.cpp
          workspace/ignore_rules.cpp workspace/snapshot.cpp workspace/user_files.cpp
  USES drover_budget drover_certificates drover_settings drover_transfer)

# What tells of a job: its record, the screen and the report.
drover_library(drover_reporting
  SOURCES display/async_writer.cpp display/console.cpp display/descriptions.cpp
          display/progress_line.cpp display/screen_replay.cpp display/tables.cpp
          record/claim.cpp record/facts.cpp
          record/memory_log.cpp record/migration.cpp record/reader.cpp record/resume.cpp
          record/status.cpp record/status_json.cpp record/summary.cpp record/tensorboard.cpp
          record/writer.cpp report/charts.cpp report/curves.cpp
          report/html.cpp report/page.cpp report/timeline.cpp
  USES drover_decisions Threads::Threads)

drover_library(drover_session
  SOURCES session/check_run.cpp session/detach.cpp session/dialer.cpp session/downloads.cpp
          session/driver.cpp session/exit_hook.cpp session/frame_stream.cpp
          session/host_connection.cpp session/job_run.cpp session/logout.cpp session/outputs.cpp
          session/recorder.cpp session/remote.cpp session/results.cpp
          session/sweeping.cpp session/uploader.cpp session/visits.cpp transport/dial.cpp
          transport/host_keys.cpp transport/openssh.cpp transport/plain_ssh.cpp
          transport/queries.cpp transport/slurm.cpp transport/ssh.cpp transport/ssh_session.cpp
          transport/ssh_settings.cpp transport/subprocess.cpp transport/transport.cpp
  USES drover_reporting drover_async ssh)
set_source_files_properties(transport/ssh_settings.cpp
  PROPERTIES COMPILE_DEFINITIONS DROVER_FALLBACK_SSH="${SSH_PROGRAM}")

drover_library(drover_bundle SOURCES bundle/elf.cpp bundle/libraries.cpp USES drover_protocol)
drover_program(list-libraries SOURCES bundle/main.cpp USES drover_bundle)
set_target_properties(list-libraries PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${drover_root}/configs/demo.toml")
file(READ "${drover_root}/configs/demo.toml" demo_file)
configure_file(cli/demo_file.hpp.in generated/demo_file.hpp @ONLY)

drover_library(drover_coordinator
  SOURCES bundle/runtime.cpp coordinator/client.cpp coordinator/handover.cpp
          coordinator/job_handle.cpp coordinator/leftovers.cpp coordinator/messages.cpp
          coordinator/mirrored_job.cpp coordinator/server.cpp
  USES drover_bundle drover_session)

drover_program(drover
  SOURCES cli/attach.cpp cli/check.cpp cli/clean.cpp cli/demo.cpp cli/dgl.cpp cli/find_model.cpp
          cli/graph_command.cpp cli/init.cpp cli/kill.cpp cli/launch.cpp cli/load_spec.cpp
          cli/logs.cpp cli/main.cpp cli/plan.cpp cli/predict.cpp cli/report.cpp cli/status.cpp
  USES drover_coordinator CLI11::CLI11)
set_source_files_properties(cli/demo.cpp
  PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}/generated")
