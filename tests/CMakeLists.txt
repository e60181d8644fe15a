find_package(Catch2 3 REQUIRED)
include(Catch)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
# Tests wait on other programs, so optimising them would only slow the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O0")

drover_program(misbehave SOURCES faults/misbehave.cpp USES drover_base)
drover_library(drover_harness
  SOURCES fuzz/targets.cpp
          harness/chaos.cpp harness/cluster.cpp harness/events.cpp harness/fake_host.cpp harness/gate.cpp
          harness/graphs.cpp
          harness/memory_limit.cpp harness/network.cpp harness/program.cpp harness/slurm.cpp
          harness/standards.cpp
  USES drover_supervision)
set_source_files_properties(harness/program.cpp
  PROPERTIES COMPILE_DEFINITIONS DROVER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(drover_harness programs misbehave)
drover_library(drover_simulation SOURCES harness/plans.cpp harness/simulation.cpp USES drover_decisions)

# drover_tests(NAME SOURCES file... [USES target...])
function(drover_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  drover_program(${name} SOURCES ${arg_SOURCES} USES ${arg_USES} drover_harness Catch2::Catch2WithMain)
  catch_discover_tests(${name} TEST_SPEC "~[oom]~[.]" ADD_TAGS_AS_LABELS)
endfunction()

drover_tests(unit-tests
  SOURCES fuzz/control.cpp
          unit/addresses_test.cpp unit/base_test.cpp unit/catalog_test.cpp unit/config_test.cpp unit/dgl_flags_test.cpp
          unit/devices_test.cpp unit/diagnosis_test.cpp
          unit/display_test.cpp unit/hangs_test.cpp unit/job_test.cpp unit/protocol_test.cpp
          unit/record_test.cpp unit/plan_test.cpp unit/snapshot_test.cpp unit/supervisor_test.cpp
  USES drover_session drover_simulation)

if(NOT DROVER_RUNTIME)
  return()
endif()

drover_library(drover_served_graph SOURCES runtime/served_graph.cpp USES drover_harness drover_client)
drover_tests(runtime-tests
  SOURCES fuzz/requests.cpp
          runtime/cache_test.cpp runtime/collectives_test.cpp
          runtime/embedding_test.cpp runtime/layer_kernels_test.cpp runtime/row_kernels_test.cpp
          runtime/link_prediction_test.cpp runtime/partition_test.cpp runtime/sampling_test.cpp
          runtime/server_test.cpp runtime/stream_test.cpp runtime/temporal_test.cpp
  USES drover_served_graph drover_kernels)

drover_tests(input-tests
  SOURCES formats/tables_format_test.cpp fuzz/files.cpp inputs/describe_test.cpp
          inputs/encoders_test.cpp inputs/events_test.cpp inputs/fixtures.cpp inputs/layouts_test.cpp
          inputs/leaks_test.cpp inputs/property_test.cpp inputs/roles_test.cpp inputs/samples_test.cpp
          inputs/scale_test.cpp inputs/stored_edges.cpp inputs/stored_graph.cpp inputs/tables_test.cpp
  USES drover_partition)
# Only `./dev fuzz` links it. Here it is compiled, so that it is checked like the rest.
drover_library(drover_fuzz_main SOURCES fuzz/main.cpp)

set(pipeline_sources
  pipeline/pipeline_test.cpp pipeline/ring_test.cpp pipeline/stress.cpp pipeline/threaded_device.cpp)
drover_tests(pipeline-tests SOURCES ${pipeline_sources} USES drover_batch)

if(NOT DROVER_TRAINER)
  return()
endif()

drover_program(fake-gpu-trainer SOURCES faults/fake_gpu_trainer.cpp USES drover_main)
add_library(preload MODULE faults/preload.cpp)
target_link_libraries(preload PRIVATE drover_options)
add_dependencies(drover_harness preload fake-gpu-trainer)

drover_tests(cluster-tests
  SOURCES cluster/commands_test.cpp cluster/copies_test.cpp cluster/deaths_test.cpp
          cluster/dgl_test.cpp cluster/drill.cpp cluster/edge_tasks_test.cpp
          cluster/embeddings_test.cpp cluster/examples_test.cpp
          cluster/gpu_path_test.cpp
          cluster/gpu_test.cpp cluster/hangs_test.cpp cluster/losses_test.cpp cluster/shared_hosts_test.cpp
          cluster/preflight_test.cpp cluster/recovery_test.cpp cluster/report_test.cpp
          cluster/results_test.cpp cluster/transports_test.cpp cluster/ssh_test.cpp cluster/tasks_test.cpp
          cluster/training_test.cpp cluster/command_hangs_test.cpp cluster/dgl_cluster.cpp
          cluster/graphstorm_test.cpp cluster/saving_test.cpp cluster/ssh_parity_test.cpp
          cluster/transfers_test.cpp cluster/right_results_test.cpp cluster/model_inputs_test.cpp
          cluster/python_cluster.cpp cluster/python_faults_test.cpp cluster/python_test.cpp
          cluster/comparison_test.cpp cluster/coordinator_test.cpp cluster/laptop.cpp
          cluster/encryption_test.cpp cluster/strangers_test.cpp
          cluster/workspace_test.cpp
          formats/formats_test.cpp install/bare_hosts_test.cpp install/install_test.cpp
          install/manual_test.cpp install/tutorial_test.cpp
  USES drover_bundle drover_decisions drover_kernels)
# A real OOM kill raises a count that every supervisor on the machine sees.
catch_discover_tests(cluster-tests TEST_SPEC "[oom]" ADD_TAGS_AS_LABELS PROPERTIES RUN_SERIAL TRUE)

# Apart, so that the others start without loading LibTorch.
drover_tests(model-tests SOURCES runtime/dense_reference.cpp runtime/model_test.cpp
  USES drover_served_graph "$<LINK_LIBRARY:WHOLE_ARCHIVE,drover_models>")

set(batch ${PROJECT_SOURCE_DIR}/dist-runtime/data/batch)
drover_program(pipeline-tests-tsan
  SOURCES ${pipeline_sources} ${batch}/batch.cpp ${batch}/batch_layout.cpp
          ${batch}/pipeline.cpp ${batch}/ring.cpp
  USES drover_base Catch2::Catch2WithMain)
target_compile_options(pipeline-tests-tsan PRIVATE -fsanitize=thread -O1 -g1)
target_link_options(pipeline-tests-tsan PRIVATE -fsanitize=thread)
add_test(NAME "ThreadSanitizer finds no race in the rings or the pipeline"
  COMMAND pipeline-tests-tsan [intact])

# A test builds the example as a user would. This tells clang-tidy how it is compiled.
add_library(example-for-lint OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/gin/gin.cpp)
target_link_libraries(example-for-lint PRIVATE drover_options drover_api)

# tests/install/wheel.sh runs these in the two other environments too.
add_test(NAME "The Python package passes its own tests"
  COMMAND ${CMAKE_COMMAND} -E env PYTHONDONTWRITEBYTECODE=1 "PYTHONPATH=${PROJECT_BINARY_DIR}/lib/drover/python"
          --modify "PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin" OMP_NUM_THREADS=1
          "${CMAKE_PREFIX_PATH}-pyg/bin/python" -m pytest --quiet -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}/python")
set_tests_properties("The Python package passes its own tests" PROPERTIES LABELS python)

add_subdirectory(gpu)
add_test(NAME "The GPU's checks pass with its kernels run on the host"
  COMMAND gpu-checks --cpu kernels models pipeline training)
add_dependencies(cluster-tests stand-in-trainer)

add_subdirectory(${PROJECT_SOURCE_DIR}/bench bench)
