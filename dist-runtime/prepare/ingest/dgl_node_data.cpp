#include "dist-runtime/prepare/ingest/dgl_node_data.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

std::vector<std::string> names_in(const std::string& list) {
  if (list.empty()) return {};
  const auto pieces = split(list, ',');
  return {pieces.begin(), pieces.end()};
}

}  // namespace

DglNodeData::DglNodeData(fs::path file, const Sources& sources)
    : file_(std::move(file)),
      sources_(sources),
      features_(names_in(sources.options.features)),
      labels_(names_in(sources.options.labels)) {
  unmatched_.insert(features_.begin(), features_.end());
  unmatched_.erase("none");
}

bool DglNodeData::is_named(const TableSource& array, std::span<const std::string> names) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    if (name != array.name && name != array.array) return false;
    unmatched_.erase(name);
    return true;
  });
}

void DglNodeData::take_labels(const std::string& type, std::vector<TableSource>& arrays,
                              NodeFiles& nodes) {
  const bool chosen = !sources_.options.labels.empty();
  std::vector<std::string> names;
  std::vector<TableSource> found;
  for (const TableSource& array : arrays) {
    names.push_back(in_quotes(array.array));
    if (chosen ? is_named(array, labels_) : names_label(array.array)) found.push_back(array);
  }
  // GraphStorm stores a label under its column's name, so any array of a split type may be that.
  const bool masked =
      std::ranges::any_of(nodes.splits, [](const auto& mask) { return mask.has_value(); });
  if (found.size() > 1 || (!chosen && found.empty() && masked && !arrays.empty())) {
    fail("{}: the labels of {} could be in {}; say which, with --labels NAME, or --labels none",
         file_.native(), type == "_N" ? "the nodes" : in_quotes(type), listed(names, 12));
  }
  if (found.empty()) return;
  labelled_ = true;
  nodes.labels = found[0];
  std::erase_if(arrays, [&](const TableSource& array) { return array.name == found[0].name; });
}

void DglNodeData::assign(const std::string& type, std::vector<TableSource> arrays,
                         NodeFiles& nodes) {
  for (const TableSource& array : arrays) all_.push_back(array.name);
  std::erase_if(arrays, [&](const TableSource& array) {
    const auto split = split_named(array.array);
    if (split) nodes.splits.at(static_cast<size_t>(*split)) = array;
    return split.has_value();
  });
  take_labels(type, arrays, nodes);
  for (const TableSource& array : arrays) {
    const std::string& name = array.array;
    const bool other = names_label(name) || names_id(name) || names_row_number(name) ||
                       names_split_column(name) || name == "inner_node";
    if (features_.empty() ? other : !is_named(array, features_)) {
      sources_.workspace.note("left out", array.name + " (see --features)");
    } else {
      nodes.features.push_back(array);
    }
  }
}

bool DglNodeData::finish() {
  const std::string& labels = sources_.options.labels;
  const bool in_file = !labelled_ && labels != "none" &&
                       (labels.find_first_of(":.*") != std::string::npos || path_exists(labels));
  if (!labelled_ && !in_file && labels != "none") unmatched_.insert(labels_.begin(), labels_.end());
  if (unmatched_.empty()) return in_file;
  fail("{} has no array {} for that use; it has {}", file_.native(), in_quotes(*unmatched_.begin()),
       listed(all_, 20));
}

}  // namespace drover::prepare
