// Finds a label that is among the features under another name.

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/ingest/node_columns.hpp"
#include "dist-runtime/ingest/readers.hpp"

namespace drover {
namespace {

/// With fewer labels than this besides the most common one, a column may agree by chance.
constexpr uint64_t least_evidence = 8;

/// Whether the cell has the node's label, or its class's number.
bool is_label(const InputNodes& nodes, uint32_t node, const Cell& cell) {
  const auto truth = boolean_in(cell);
  const auto number = truth ? std::optional<double>(*truth) : number_in(cell);
  if (nodes.classes.empty()) return number && static_cast<float>(*number) == nodes.values[node];
  const auto& names = nodes.type.labels[0].class_names;
  return number &&
         (*number == nodes.classes[node] ||
          (!names.empty() && number == number_in(std::string_view(names[nodes.classes[node]]))));
}

/// "f7" and "a" are somebody's features, whatever they hold.
bool may_be_label(const std::string& name) {
  return names_label(name) ||
         (name.size() > 1 && name.find_first_of("0123456789") == std::string::npos);
}

}  // namespace

void refuse_label_copies(const Roll& roll) {
  const InputNodes& nodes = roll.nodes;
  if (roll.files.features.size() != 1 || nodes.type.labels.empty() ||
      (nodes.classes.empty() && nodes.type.labels[0].classes > 1))
    return;
  const Source& table = roll.files.features[0];
  const auto rows = table.open();
  const auto& names = rows->shape().names;
  if (names.empty() || !table.columns.empty()) return;
  std::vector<size_t> copies =
      choose_feature_columns(roll, table, *rows, choose_id_column(roll, table, *rows));
  std::erase_if(copies, [&](size_t column) {
    return !may_be_label(names[column]) || std::ranges::count(names, names[column]) > 1;
  });
  uint64_t labelled = 0;
  uint64_t most = 0;
  std::map<double, uint64_t> counts;
  for (uint32_t node = 0; !copies.empty() && node < roll.settled_count() && rows->next(); ++node) {
    if (!nodes.has_label(node)) continue;
    std::erase_if(copies,
                  [&](size_t column) { return !is_label(nodes, node, rows->cell(column)); });
    if (labelled - most >= least_evidence) continue;
    ++labelled;
    most =
        std::max(most, ++counts[nodes.classes.empty() ? nodes.values[node]
                                                      : static_cast<double>(nodes.classes[node])]);
  }
  if (copies.empty() || labelled - most < least_evidence) return;
  fail(
      "{}: every node has its label in {}, which would be a feature; name the features, as in "
      "--features {}:COLUMN,COLUMN",
      table.name, describe_columns(*rows, copies), table.name);
}

}  // namespace drover
