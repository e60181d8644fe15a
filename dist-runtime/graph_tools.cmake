# The graph's format, the readers of users' files, and the partitioner. They need neither LibTorch
# nor gRPC, so that the fuzzer can be built from them alone.

find_package(FastFloat REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(archives REQUIRED IMPORTED_TARGET libzip libzstd)
find_path(DUCKDB_INCLUDE_DIR duckdb.h REQUIRED)
find_library(DUCKDB_LIBRARY duckdb REQUIRED)
find_path(METIS_INCLUDE_DIR metis.h REQUIRED)
find_library(METIS_LIBRARY metis REQUIRED)

set(graph graph/edge_split.cpp graph/part.cpp graph/placement.cpp graph/shard.cpp graph/verify.cpp)
set(formats
  formats/array_rows.cpp formats/bytes.cpp formats/cell.cpp formats/column_names.cpp
  formats/decompress.cpp formats/duckdb.cpp formats/foreign_formats.cpp formats/shards.cpp
  formats/dgl_files.cpp formats/dialect.cpp formats/fields.cpp formats/matrix_market.cpp
  formats/numpy.cpp formats/parquet.cpp formats/rows.cpp formats/tables.cpp formats/text_rows.cpp
  formats/text_sample.cpp formats/workspace.cpp)
set(partition
  ingest/columns.cpp ingest/edge_columns.cpp ingest/node_columns.cpp ingest/feature_rows.cpp
  ingest/classes.cpp ingest/dgl_node_data.cpp ingest/describe.cpp ingest/distdgl.cpp ingest/edges.cpp ingest/features.cpp
  ingest/id_table.cpp ingest/input_graph.cpp ingest/label_copies.cpp ingest/labels.cpp
  ingest/npz.cpp ingest/ogb.cpp
  ingest/node_roll.cpp ingest/sources.cpp ingest/splits.cpp ingest/toml_description.cpp
  partition/adjacency.cpp partition/array_writer.cpp partition/assign.cpp partition/clusters.cpp
  partition/graph_writer.cpp partition/metis.cpp partition/refine.cpp
  partition/staged_directory.cpp partition/degree_classes.cpp partition/feature_scales.cpp
  partition/leaks.cpp tool/to_parquet.cpp
  tool/generate.cpp tool/inspect.cpp tool/partition.cpp tool/partition_command.cpp)
foreach(sources IN ITEMS graph formats partition)
  list(TRANSFORM ${sources} PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
endforeach()

set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/partition/feature_scales.cpp
  PROPERTIES COMPILE_OPTIONS -O3)

drover_library(drover_graph SOURCES ${graph} USES drover_protocol)
drover_library(drover_formats SOURCES ${formats}
  USES drover_encoding nlohmann_json::nlohmann_json FastFloat::fast_float ZLIB::ZLIB PkgConfig::archives ${DUCKDB_LIBRARY})
target_include_directories(drover_formats SYSTEM PUBLIC ${DUCKDB_INCLUDE_DIR})
drover_library(drover_partition SOURCES ${partition}
  USES drover_formats drover_document drover_graph Threads::Threads ${METIS_LIBRARY})
target_include_directories(drover_partition SYSTEM PRIVATE ${METIS_INCLUDE_DIR})
