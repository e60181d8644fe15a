// Finds a label that is among the features under another name.

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/node_columns.hpp"
#include "dist-runtime/prepare/ingest/readers.hpp"

namespace drover::prepare {
namespace {

/// With fewer labels than this besides the most common one, a column may agree by chance.
constexpr uint64_t least_evidence = 8;

bool hints_at_label(const std::string& name) {
  return std::ranges::any_of(name_words(name), [](const std::string& word) {
    return is_one_of(word, "label class target y truth");
  });
}

/// Whether the cell has the node's label. With `encoded`, its class's number will do.
bool is_label(const InputNodes& nodes, uint32_t node, const Cell& cell, bool encoded) {
  const auto truth = boolean_in(cell);
  const auto number = truth ? std::optional<double>(*truth) : number_in(cell);
  if (!number) return false;
  if (nodes.classes.empty()) return static_cast<float>(*number) == nodes.values[node];
  const auto& names = nodes.type.labels[0].class_names;
  if ((encoded || names.empty()) && *number == nodes.classes[node]) return true;
  return !names.empty() && number == number_in(std::string_view(names[nodes.classes[node]]));
}

/// A real feature may tell the classes apart too. So beside the label's own column, only a name
/// makes another one the label; and "f7" or "a" never is. The rest get a warning.
bool may_be_label(const std::string& name, bool beside_label) {
  return hints_at_label(name) || (!beside_label && name.size() > 1 &&
                                  name.find_first_of("0123456789") == std::string::npos);
}

}  // namespace

void refuse_label_copies(const NodeTable& node_table) {
  const InputNodes& nodes = node_table.nodes;
  if (node_table.files.features.size() != 1 || nodes.type.labels.empty() ||
      (nodes.classes.empty() && nodes.type.labels[0].classes > 1))
    return;
  const TableSource& table = node_table.files.features[0];
  const auto rows = table.open();
  const auto& names = rows->shape().names;
  if (names.empty() || !table.columns.empty()) return;
  const bool beside_label =
      node_table.files.labels && node_table.files.labels->shares_a_file_with(table);
  std::vector<size_t> copies =
      choose_feature_columns(node_table, table, *rows, choose_id_column(node_table, table, *rows));
  std::erase_if(copies,
                [&](size_t column) { return std::ranges::count(names, names[column]) > 1; });
  uint64_t labelled = 0;
  uint64_t most = 0;
  std::map<double, uint64_t> counts;
  for (uint32_t node = 0; !copies.empty() && node < node_table.settled_count() && rows->next();
       ++node) {
    if (!nodes.has_label(node)) continue;
    std::erase_if(copies, [&](size_t column) {
      return !is_label(nodes, node, rows->cell(column), hints_at_label(names[column]));
    });
    if (labelled - most >= least_evidence) continue;
    ++labelled;
    most =
        std::max(most, ++counts[nodes.classes.empty() ? nodes.values[node]
                                                      : static_cast<double>(nodes.classes[node])]);
  }
  if (copies.empty() || labelled - most < least_evidence) return;
  const std::string remedy =
      strf("name the features, as in --features {}:COLUMN,COLUMN", table.name);
  const std::string found =
      strf("{}: every node has its label in {}", table.name, describe_columns(*rows, copies));
  if (std::ranges::any_of(copies,
                          [&](size_t column) { return may_be_label(names[column], beside_label); }))
    fail("{}, which would be a feature; {}", found, remedy);
  node_table.workspace.warn(strf("{}, which is a feature; to leave that out, {}", found, remedy));
}

}  // namespace drover::prepare
