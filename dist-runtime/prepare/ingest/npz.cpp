#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/numpy.hpp"
#include "dist-runtime/prepare/ingest/layouts.hpp"

namespace drover::prepare {
namespace {

/// Hands out an archive's arrays by their usual names, and knows which are left.
class Arrays {
 public:
  Arrays(fs::path file, const Sources& sources)
      : file_(std::move(file)),
        sources_(sources),
        keys_(Npz(*open_bytes(file_, sources.workspace), sources.workspace).keys()),
        left_(keys_) {}

  /// The key that is one of the names, which are as column_key() gives them.
  std::optional<std::string> take(std::string_view names) {
    for (const std::string_view name : words(names)) {
      const auto found = std::ranges::find(left_, name, column_key);
      if (found == left_.end()) continue;
      std::string key = *found;
      left_.erase(found);
      return key;
    }
    return std::nullopt;
  }

  TableSource source(const std::string& key, TableRole role = TableRole::labels) const {
    return sources_.by_position(file_, role, key);
  }

  const std::vector<std::string>& keys() const { return keys_; }
  const std::vector<std::string>& left() const { return left_; }

 private:
  fs::path file_;
  const Sources& sources_;
  std::vector<std::string> keys_;
  std::vector<std::string> left_;
};

/// SciPy's `format` and `shape`. Returns whether the matrix is stored by columns.
bool read_matrix_facts(Arrays& arrays, NodeFiles& nodes) {
  if (const auto key = arrays.take("shape adjshape")) {
    const TableSource source = arrays.source(*key);
    const auto shape = source.open();
    const auto next = [&] {
      return shape->next() ? whole_number_in(shape->cell(0)) : std::nullopt;
    };
    const auto rows = next();
    if (!rows || *rows < 0 || next() != rows) shape->refuse("an adjacency matrix must be square");
    nodes.count = DeclaredCount{static_cast<uint64_t>(*rows), source.name};
  }
  const auto key = arrays.take("format");
  if (!key) return false;
  const auto rows = arrays.source(*key).open();
  const std::string format = rows->next() ? text_of(rows->cell(0)) : "";
  if (format != "csr" && format != "csc" && format != "coo") {
    rows->refuse(strf("Drover reads csr, csc and coo, and not {}", in_quotes(format)));
  }
  return format == "csc";
}

TableSource find_edges(const fs::path& file, Arrays& arrays, NodeFiles& nodes,
                       const Sources& sources) {
  const auto& columns = sources.options.columns;
  if (!columns.empty() && columns.size() != 2 && !parse_number<size_t>(columns[0]))
    fail("--columns takes the keys of the sources' and the targets' arrays");
  const bool by_keys = !columns.empty() && !parse_number<size_t>(columns[0]);
  if (const auto key = by_keys ? std::nullopt : arrays.take("edgeindex")) {
    return arrays.source(*key, TableRole::edges);
  }
  const auto whole = by_keys                     ? std::nullopt
                     : arrays.keys().size() == 1 ? arrays.take(column_key(arrays.keys()[0]))
                                                 : arrays.take("edges edgelist");
  if (whole) {
    TableHints hints{.key = *whole};
    if (columns.empty()) hints.orientation = TableHints::Orientation::longer_side;
    TableSource source = sources.open(file, hints);
    source.columns = columns;
    return source;
  }

  const bool by_columns = read_matrix_facts(arrays, nodes);
  const auto offsets = by_keys ? std::nullopt : arrays.take("indptr adjindptr");
  const auto first = offsets   ? offsets
                     : by_keys ? arrays.take(column_key(columns.front()))
                               : arrays.take("src source sources row");
  const auto second = arrays.take(offsets   ? "indices adjindices"
                                  : by_keys ? column_key(columns.back())
                                            : "dst target targets col");
  if (!first || !second) {
    fail(
        "{} has the arrays {}, and none that Drover knows for edges: edge_index, edges, src with "
        "dst, or a sparse matrix; --columns SOURCES,TARGETS names two others",
        file.native(), listed(arrays.keys(), 12));
  }
  return {.name = strf("{}:{},{}", file.native(), *first, *second),
          .open =
              [left = arrays.source(*first), right = arrays.source(*second),
               compressed = offsets.has_value(), by_columns] {
                return compressed ? open_compressed(left.open(), right.open(), by_columns)
                                  : side_by_side(left.open(), right.open());
              },
          .by_position = true};
}

}  // namespace

Description describe_npz(const fs::path& file, const Sources& sources) {
  Arrays arrays(file, sources);
  NodeFiles nodes{.first_id = 0};
  EdgeFiles edges{.table = find_edges(file, arrays, nodes, sources)};
  if (const auto key = arrays.take("edgetype edgereltype etype")) {
    edges.table = with_relations(edges.table, arrays.source(*key), sources.workspace);
  }
  if (const auto key = arrays.take("numnodeslist numnodes")) {
    nodes.count = sources.count_in(file, *key);
  }
  if (const auto key = arrays.take("numedgeslist")) edges.count = sources.count_in(file, *key);
  if (const auto key = arrays.take("nodefeat nodefeatures features feats feat x")) {
    nodes.features = {arrays.source(*key, TableRole::features)};
  }
  if (const auto key = arrays.take("nodelabel nodelabels labels label y target")) {
    nodes.labels = arrays.source(*key);
  }
  for (const std::string& key : arrays.keys()) {
    const auto split = split_named(key);
    if (!split || nodes.splits.at(static_cast<size_t>(*split))) continue;
    arrays.take(column_key(key));
    nodes.splits.at(static_cast<size_t>(*split)) = sources.open(file, {.key = key});
  }
  if (!arrays.left().empty()) {
    sources.workspace.note("left out", strf("{} of {}", listed(arrays.left(), 12), file.native()));
  }
  return {.layout = "NumPy arrays", .nodes = {nodes}, .edges = {edges}};
}

}  // namespace drover::prepare
