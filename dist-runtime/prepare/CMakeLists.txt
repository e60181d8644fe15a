# drover-graph: the readers of users' files, and the partitioner.

find_package(FastFloat REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(archives REQUIRED IMPORTED_TARGET libzip libzstd)
find_path(DUCKDB_INCLUDE_DIR duckdb.h REQUIRED)
find_library(DUCKDB_LIBRARY duckdb REQUIRED)
find_path(METIS_INCLUDE_DIR metis.h REQUIRED)
find_library(METIS_LIBRARY metis REQUIRED)

drover_library(drover_formats
  SOURCES formats/array_rows.cpp formats/bytes.cpp formats/cell.cpp formats/column_names.cpp
          formats/dates.cpp formats/decompress.cpp formats/dgl_files.cpp formats/dialect.cpp
          formats/duckdb.cpp formats/fields.cpp formats/foreign_formats.cpp
          formats/matrix_market.cpp formats/numpy.cpp formats/parquet.cpp formats/rows.cpp
          formats/shards.cpp formats/tables.cpp formats/text_rows.cpp formats/text_sample.cpp
          formats/workspace.cpp
  USES drover_encoding FastFloat::fast_float ZLIB::ZLIB PkgConfig::archives ${DUCKDB_LIBRARY})
target_include_directories(drover_formats SYSTEM PUBLIC ${DUCKDB_INCLUDE_DIR})
if(DROVER_SANITIZE)
  # Tests read whole data sets, byte by byte.
  target_compile_options(drover_formats PRIVATE -O1)
  target_compile_options(drover_encoding PRIVATE -O1)
endif()

drover_library(drover_partition
  SOURCES cli/generate.cpp cli/inspect.cpp cli/list_ids.cpp cli/partition.cpp cli/partition_command.cpp
          cli/rows_to_parquet.cpp cli/synthetic_graph.cpp cli/to_parquet.cpp
          describe/printing.cpp describe/profile.cpp
          describe/roles.cpp describe/structure.cpp encode/graph_encoding.cpp
          encode/model_encoders.cpp encode/numeric_encoders.cpp encode/sketches.cpp
          encode/table_encoder.cpp encode/text_encoders.cpp ingest/classes.cpp ingest/columns.cpp
          ingest/date_column.cpp ingest/describe.cpp ingest/description.cpp ingest/dgl_node_data.cpp
          ingest/distdgl.cpp ingest/drawn_splits.cpp ingest/edge_attributes.cpp
          ingest/edge_columns.cpp ingest/edges.cpp ingest/feature_rows.cpp ingest/features.cpp
          ingest/id_table.cpp ingest/input_graph.cpp ingest/label_copies.cpp ingest/labels.cpp
          ingest/node_columns.cpp ingest/node_rows.cpp ingest/node_table.cpp ingest/npz.cpp
          ingest/ogb.cpp ingest/sources.cpp ingest/splits.cpp ingest/tensors.cpp
          ingest/toml_columns.cpp ingest/toml_description.cpp partition/adjacency.cpp
          partition/array_writer.cpp partition/assign.cpp partition/clusters.cpp
          partition/column_writer.cpp partition/degree_classes.cpp partition/example_writer.cpp
          partition/feature_rounding.cpp
          partition/feature_scales.cpp partition/graph_writer.cpp partition/leaks.cpp
          partition/message_writer.cpp partition/metis.cpp partition/refine.cpp
          partition/repeated_examples.cpp partition/staged_directory.cpp
  USES drover_formats drover_document drover_graph Threads::Threads ${METIS_LIBRARY})
target_include_directories(drover_partition SYSTEM PRIVATE ${METIS_INCLUDE_DIR})
set_source_files_properties(partition/feature_scales.cpp PROPERTIES COMPILE_OPTIONS -O3)

# METIS and DuckDB each define idx_t.
set_source_files_properties(partition/metis.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

drover_program(drover-graph SOURCES cli/main.cpp USES drover_partition CLI11::CLI11)
