#include "tests/inputs/fixtures.hpp"

#include <duckdb.h>
#include <zip.h>
#include <zlib.h>
#include <zstd.h>

#include "base/error.hpp"

namespace drover::testing {
namespace {

std::string words_of(std::initializer_list<uint64_t> words) {
  return raw(words);
}

std::string dgl_array(uint8_t code, const std::string& data, uint64_t rows) {
  const auto bits = static_cast<uint8_t>(rows == 0 ? 64 : 8 * data.size() / rows);
  return words_of({0xDD5E40F096B4A13F, 0}) + raw<int32_t>({1, 0, 1}) +
         raw<uint8_t>({code, bits, 1, 0}) + words_of({rows, data.size()}) + data;
}

std::string dgl_integers(std::initializer_list<uint64_t> values) {
  return dgl_array(0, raw(values), values.size());
}

std::string dgl_name(const std::string& name) {
  return words_of({name.size()}) + name;
}

}  // namespace

std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                bool fortran) {
  const std::string header = strf("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type,
                                  fortran ? "True" : "False", shape);
  return "\x93NUMPY" + raw<uint8_t>({1, 0}) + raw({static_cast<uint16_t>(header.size())}) + header +
         data;
}

std::string npz(const std::vector<std::pair<std::string, std::string>>& arrays) {
  const TemporaryDirectory files;
  zip_t* archive = zip_open(files.path("zip").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [key, bytes] : arrays) {
    zip_file_add(archive, (key + ".npy").c_str(),
                 zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
  }
  if (zip_close(archive) != 0) fail("cannot write an archive");
  return read_file(files.path("zip"));
}

std::string gzip(const std::string& bytes) {
  const TemporaryDirectory files;
  gzFile file = gzopen(files.path("gz").c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
  return read_file(files.path("gz"));
}

std::string zstd(const std::string& bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), 0);
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

std::string parquet(const std::string& query) {
  const TemporaryDirectory files;
  duckdb_database database = nullptr;
  duckdb_connection connection = nullptr;
  duckdb_open(nullptr, &database);
  duckdb_connect(database, &connection);
  const std::string copy = strf("COPY ({}) TO '{}' (FORMAT parquet)", query, files.path("table"));
  const duckdb_state state = duckdb_query(connection, copy.c_str(), nullptr);
  duckdb_disconnect(&connection);
  duckdb_close(&database);
  if (state != DuckDBSuccess) fail("DuckDB refused {}", copy);
  return read_file(files.path("table"));
}

std::string dgl_graph() {
  const std::string types = words_of({0xDD3C5FFE20046ABF, 0xDD6CD31205DFF127, 1, 1}) +
                            dgl_integers({0, 1}) + dgl_integers({0}) + dgl_integers({0}) + '\0';
  std::string file = words_of({0xDD2E4FF046B4A13F, 2, 2, 1});
  file.resize(4096);
  return file + words_of({0, 0, 0xDD589FBE35224ABF}) + types +
         words_of({1, 0xDD2E60F0F6B4A127, 0x100000001, 0x100000007}) + types +
         words_of({0xDD61FFD305DFF127, 2, 2}) + dgl_integers({0, 1}) + dgl_integers({1, 1}) +
         dgl_integers({}) + std::string(2, 0) + words_of({1, 2, 1, 1}) + dgl_name("_ID") +
         dgl_integers({0, 1}) + words_of({1, 0});
}

std::string dgl_tensors() {
  return words_of({0xDD5A9FBE3FA2443F, 1, 1}) + dgl_name("_N/feat") +
         dgl_array(2, raw({0.5F, 1.5F}), 2);
}

std::string dgl_json() {
  return R"({"num_parts": 1, "num_edges": 2, "ntypes": {"_N": 0}, "etypes": {"_N:_E:_N": 0},
"node_map": {"_N": [[0, 2]]}, "part-0": {"part_graph": "part0/graph.dgl",
"node_feats": "part0/node_feat.dgl", "edge_feats": "part0/edge_feat.dgl"}})";
}

}  // namespace drover::testing
