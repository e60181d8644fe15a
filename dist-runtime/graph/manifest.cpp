#include "dist-runtime/graph/manifest.hpp"

#include <numeric>

#include "base/enums.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::graph {

std::string_view name(Split split) {
  return dashed_name(split);
}

std::optional<Split> find_split(std::string_view text) {
  return enum_named<Split>(text);
}

std::string FeatureSet::describe(uint64_t feature) const {
  for (const FeatureColumn& column : columns) {
    if (feature < column.width)
      return in_quotes(column.name) + (column.width == 1 ? "" : strf("[{}]", feature));
    feature -= column.width;
  }
  return std::to_string(feature + 1);
}

uint64_t ColumnSpec::width() const {
  return std::reduce(shape.begin(), shape.end(), uint64_t{1}, std::multiplies());
}

std::optional<uint32_t> EdgeType::find_column(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &ColumnSpec::name);
  if (found == columns.end()) return std::nullopt;
  return static_cast<uint32_t>(found - columns.begin());
}

uint64_t PartSpec::node_count() const {
  return std::reduce(nodes.begin(), nodes.end());
}

uint64_t PartSpec::edge_count() const {
  return std::reduce(edges.begin(), edges.end());
}

uint64_t PartSpec::message_count() const {
  return std::max(edge_count(), rows(std::string(array::two_way) + array::sources));
}

uint64_t PartSpec::bytes() const {
  uint64_t total = 0;
  for (const auto& [array, spec] : arrays) total += spec.bytes();
  return total;
}

uint64_t PartSpec::rows(const std::string& array) const {
  const auto found = arrays.find(array);
  return found == arrays.end() ? 0 : found->second.rows;
}

std::string array::node_column(size_t node_type, size_t column) {
  return strf("n{}.column{}", node_type, column);
}

std::string array::edge_column(size_t relation, size_t column) {
  return strf("e{}.column{}", relation, column);
}

std::string array::node_times(size_t node_type) {
  return strf("n{}.times", node_type);
}

std::string array::examples(size_t edge_type, std::optional<Split> split, ExampleField field) {
  return strf("e{}.{}.{}", edge_type, split ? name(*split) : "other", dashed_name(field));
}

std::string array::original_ids(size_t node_type) {
  return strf("n{}.ids", node_type);
}

std::string array::id_text(size_t node_type) {
  return strf("n{}.id_text", node_type);
}

std::string array::id_ends(size_t node_type) {
  return strf("n{}.id_ends", node_type);
}

std::string array::held_out_edges(Split split) {
  return strf("edges.{}", name(split));
}

std::string array::withheld_edges(Split split) {
  return strf("edges.{}.withheld", name(split));
}

std::string array::features(size_t node_type, size_t set) {
  return strf("n{}.features{}", node_type, set);
}

std::string array::labels(size_t node_type, size_t set) {
  return strf("n{}.labels{}", node_type, set);
}

std::string array::split(Split split, size_t node_type) {
  return strf("n{}.{}", node_type, name(split));
}

uint64_t Manifest::nodes(Range range) const {
  uint64_t total = 0;
  for (int part = range.begin; part < range.end; ++part) total += parts.at(part).node_count();
  return total;
}

uint64_t Manifest::edges() const {
  uint64_t total = 0;
  for (const PartSpec& part : parts) total += part.edge_count();
  return total;
}

uint64_t Manifest::rows(const std::string& array) const {
  uint64_t total = 0;
  for (const PartSpec& part : parts) total += part.rows(array);
  return total;
}

uint64_t Manifest::split_size(Split split, size_t node_type) const {
  return rows(array::split(split, node_type));
}

uint64_t Manifest::nodes_of(size_t node_type) const {
  uint64_t total = 0;
  for (const PartSpec& part : parts) total += part.nodes.at(node_type);
  return total;
}

ElementType Manifest::feature_type(size_t node_type) const {
  if (parts.empty() || feature_width(node_type) == 0) return ElementType::f32;
  const auto found = parts[0].arrays.find(array::features(node_type));
  return found != parts[0].arrays.end() && is_feature_type(found->second.type) ? found->second.type
                                                                               : ElementType::f32;
}

uint64_t Manifest::feature_width(size_t node_type) const {
  const auto& sets = node_types.at(node_type).features;
  return sets.empty() ? 0 : sets[0].width;
}

uint64_t Manifest::classes(size_t node_type) const {
  const auto& sets = node_types.at(node_type).labels;
  return sets.empty() || sets[0].kind != "class" ? 0 : sets[0].classes;
}

bool Manifest::has_inverses() const {
  return !parts.empty() && parts[0].arrays.contains(std::string(array::two_way) + array::offsets);
}

uint64_t Manifest::messages(Range range) const {
  uint64_t total = 0;
  for (int part = range.begin; part < range.end; ++part) total += parts.at(part).message_count();
  return total;
}

bool Manifest::has_edge_columns() const {
  return std::ranges::any_of(edge_types,
                             [](const EdgeType& type) { return !type.columns.empty(); });
}

uint64_t Manifest::widest_edge_features() const {
  uint64_t widest = 0;
  for (const EdgeType& type : edge_types) widest = std::max(widest, type.feature_width());
  return widest;
}

uint64_t Manifest::example_count(size_t edge_type, std::optional<Split> split) const {
  return rows(array::examples(edge_type, split, array::ExampleField::ends));
}

std::vector<ColumnSpec> Manifest::edge_columns(size_t relation) const {
  std::vector<ColumnSpec> all = type_of(relation).columns;
  for (size_t at = 0; at < all.size() && relation >= edge_types.size(); ++at)
    all[at].array = array::edge_column(relation, at);
  return all;
}

std::vector<ColumnSpec> Manifest::columns(size_t node_type) const {
  const NodeType& nodes = node_types.at(node_type);
  std::vector<ColumnSpec> all = nodes.columns;
  if (!all.empty()) return all;
  if (const uint64_t width = feature_width(node_type); width > 0)
    all.push_back({.name = "x",
                   .type = feature_type(node_type),
                   .shape = {width},
                   .array = array::features(node_type)});
  if (!nodes.times.empty())
    all.push_back({.name = time_column, .type = ElementType::i64, .array = nodes.times});
  if (nodes.labels.empty()) return all;
  all.push_back({.name = "y", .type = ElementType::i32, .array = array::labels(node_type)});
  if (nodes.labels[0].kind != "class") {
    all.back().type = ElementType::f32;
    all.back().shape = {nodes.labels[0].classes};
  }
  return all;
}

std::optional<ColumnSpec> Manifest::cached_column(size_t node_type) const {
  std::optional<ColumnSpec> widest;
  for (const ColumnSpec& column : columns(node_type)) {
    if (column.array == array::features(node_type)) return column;
    if (column.array != array::labels(node_type) && column.array != node_types[node_type].times &&
        (!widest || column.row_bytes() > widest->row_bytes()))
      widest = column;
  }
  return widest;
}

std::vector<std::string> Manifest::message_arrays(bool with_columns) const {
  std::vector<std::string> names;
  if (has_edge_ids()) names.emplace_back(array::edge_ids);
  if (timeline) names.emplace_back(array::edge_times);
  if (!with_columns || !has_edge_columns()) return names;
  if (relations() > 1) names.emplace_back(array::edge_rows);
  for (size_t relation = 0; relation < relations(); ++relation) {
    for (const ColumnSpec& column : edge_columns(relation)) names.push_back(column.array);
  }
  return names;
}

std::string describe_scales(const Manifest& graph, size_t node_type) {
  const NodeType& type = graph.node_types.at(node_type);
  const FeatureSet& set = type.features.at(0);
  std::vector<std::string> names(set.scales.size());
  constexpr size_t most = 12;
  for (size_t at = 0; at < std::min(names.size(), most); ++at)
    names[at] = set.describe(set.scales[at].feature);
  return strf("the {} {}{} {} far from a scale of 1, so models take {} standardised",
              names.size() == 1 ? "feature" : "features", listed(names, most),
              graph.has_node_types() ? " of " + in_quotes(type.name) : "",
              names.size() == 1 ? "is" : "are", names.size() == 1 ? "it" : "them");
}

}  // namespace drover::graph
