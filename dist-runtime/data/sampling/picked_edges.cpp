#include "dist-runtime/data/sampling/picked_edges.hpp"

#include <numeric>
#include <utility>

#include "base/error.hpp"

namespace drover::data {
namespace {

template <class Element>
std::span<const Element> take_array(std::span<const uint64_t>& words, size_t count) {
  const size_t size = words_for(count * sizeof(Element));
  if (size > words.size()) fail("the sampled edges are cut short");
  return {reinterpret_cast<const Element*>(std::exchange(words, words.subspan(size)).data()),
          count};
}

}  // namespace

PickedEdges::PickedEdges(std::span<const uint64_t> words, size_t nodes,
                         std::span<const size_t> row_bytes)
    : counts(take_array<uint32_t>(words, nodes)), degrees(take_array<uint32_t>(words, nodes)) {
  const size_t edges = std::accumulate(counts.begin(), counts.end(), size_t{0});
  sources = take_array<graph::NodeId>(words, edges);
  ids = take_array<int64_t>(words, edges);
  for (const size_t bytes : row_bytes)
    columns.push_back(take_array<std::byte>(words, edges * bytes));
}

std::vector<size_t> edge_row_bytes(const graph::Manifest& manifest, uint32_t relation,
                                   std::span<const uint32_t> columns) {
  if (relation != all_relations && relation >= manifest.relations())
    fail("there is no relation {}", relation);
  std::vector<size_t> bytes;
  for (const uint32_t column : columns) {
    if (column == edge_field::relation) {
      bytes.push_back(sizeof(uint32_t));
    } else if (column == edge_field::time) {
      bytes.push_back(sizeof(graph::Time));
    } else if (column == edge_field::features) {
      bytes.push_back(manifest.widest_edge_features() * sizeof(float));
    } else {
      bytes.push_back(column_of(manifest, relation, column).row_bytes());
    }
  }
  return bytes;
}

const graph::ColumnSpec& column_of(const graph::Manifest& manifest, uint32_t relation,
                                   uint32_t column) {
  if (relation == all_relations || column >= manifest.type_of(relation).columns.size())
    fail("relation {} has no column {}", relation, column);
  return manifest.type_of(relation).columns[column];
}

}  // namespace drover::data
