#include "dist-runtime/prepare/formats/dgl_files.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

namespace magic {
constexpr uint64_t array = 0xDD5E40F096B4A13F;
constexpr uint64_t arrays_file = 0xDD5A9FBE3FA2443F;
constexpr uint64_t csr = 0xDD6CD31205DFF127;
constexpr uint64_t coo = 0xDD61FFD305DFF127;
constexpr uint64_t metagraph = 0xDD3C5FFE20046ABF;
constexpr uint64_t relation = 0xDD2E60F0F6B4A127;
constexpr uint64_t graph = 0xDD589FBE35224ABF;
constexpr uint64_t graphs_file = 0xDD2E4FF046B4A13F;
}  // namespace magic

/// Walks through little-endian values, which are not aligned.
class Cursor {
 public:
  explicit Cursor(const Region& file) : file_(file) {}

  template <class Value = uint64_t>
  Value take() {
    Value value{};
    skip(sizeof value).read(0, {reinterpret_cast<char*>(&value), sizeof value});
    return value;
  }

  Region skip(uint64_t bytes) {
    Region passed = file_.slice(offset_, bytes);
    offset_ += bytes;
    return passed;
  }

  void seek(uint64_t offset) { offset_ = offset; }

  void check(bool holds, std::string_view wanted) const {
    if (holds) return;
    fail(
        "{}: expected {} before byte {}; the file is damaged, or is not from DGL's "
        "partition_graph",
        file_.name, wanted, offset_);
  }

  void expect(uint64_t value, std::string_view wanted) { check(take() == value, wanted); }

  DglArray array(const std::string& name = "") {
    expect(magic::array, "an array");
    skip(16);  // A reserved word, and the device.
    const auto dimensions = take<uint32_t>();
    const auto code = take<uint8_t>();
    const auto bits = take<uint8_t>();
    const auto lanes = take<uint16_t>();
    check(dimensions <= 8 && lanes == 1, "an array's shape");
    constexpr uint8_t boolean = 6;
    if (code > 2 && code != boolean) {
      fail("{}: {} has a type that Drover does not read; convert it to float32", file_.name,
           in_quotes(name));
    }
    using Kind = ArrayLayout::Kind;
    ArrayLayout layout{.kind = code == 0   ? Kind::signed_integer
                               : code == 2 ? Kind::real
                                           : Kind::unsigned_integer,
                       .element_bytes = (bits + 7U) / 8,
                       .rows = 1};
    for (uint32_t dimension = 0; dimension < dimensions; ++dimension) {
      uint64_t& extent = dimension == 0 ? layout.rows : layout.width;
      check(!__builtin_mul_overflow(extent, take(), &extent), "an array's shape");
    }
    DglArray found{.layout = layout, .data = skip(take())};
    if (!name.empty()) found.data.name += ":" + name;
    return found;
  }

  DglArrays arrays() {
    DglArrays all;
    for (uint64_t left = take(); left > 0; --left) {
      const uint64_t length = take();
      check(length <= 4096, "an array's name");
      std::string name(length, 0);
      skip(length).read(0, name);
      all[name] = array(name);
    }
    return all;
  }

  void matrix(DglGraph& graph) {
    const bool coo = graph.format == DglGraph::Format::coo;
    expect(coo ? magic::coo : magic::csr, "a sparse matrix");
    skip(16);  // Its size.
    graph.major = array();
    graph.minor = array();
    graph.edge_ids = array();
    skip(coo ? 2 : 1);  // Whether it is sorted.
  }

  void skip_metagraph() {
    expect(magic::metagraph, "a graph of types");
    DglGraph ignored{.format = DglGraph::Format::csr};
    matrix(ignored);
  }

 private:
  const Region& file_;
  uint64_t offset_ = 0;
};

}  // namespace

std::unique_ptr<Rows> DglArray::open(const Workspace& workspace) const {
  return open_array(open_bytes(data, workspace), layout, workspace);
}

std::unique_ptr<Rows> DglGraph::open_edges(const Workspace& workspace) const {
  if (format == Format::coo) return side_by_side(major.open(workspace), minor.open(workspace));
  return open_compressed(major.open(workspace), minor.open(workspace), format == Format::csc);
}

DglArrays read_dgl_arrays(const Region& file) {
  Cursor cursor(file);
  cursor.expect(magic::arrays_file, "a file of tensors");
  cursor.take();
  return cursor.arrays();
}

DglGraph read_dgl_graph(const Region& file) {
  Cursor cursor(file);
  cursor.expect(magic::graphs_file, "a file of graphs");
  cursor.expect(2, "version 2 of the format");
  cursor.take();
  cursor.expect(1, "one graph");
  cursor.seek(4096);
  cursor.take();
  cursor.arrays();  // The graph's own labels.
  cursor.expect(magic::graph, "a graph");
  cursor.skip_metagraph();
  cursor.expect(1, "one edge type");
  cursor.expect(magic::relation, "a relation");
  const uint64_t saved = cursor.take();
  cursor.take();
  cursor.check(saved >> 32 == 1 && (saved & 7) != 0, "the formats of DGL 1.0 or later");

  // Any one of the formats will do.
  DglGraph graph;
  for (int format = 0; format < 3; ++format) {
    if ((saved >> format & 1) == 0) continue;
    graph.format = static_cast<DglGraph::Format>(format);
    cursor.skip_metagraph();
    cursor.matrix(graph);
  }
  cursor.expect(1, "one node type");
  cursor.take();
  cursor.expect(1, "the nodes' data");
  graph.node_data = cursor.arrays();
  cursor.expect(1, "the edges' data");
  graph.edge_data = cursor.arrays();
  return graph;
}

}  // namespace drover::prepare
