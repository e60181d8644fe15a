#include "dist-runtime/prepare/ingest/description.hpp"

#include <algorithm>

namespace drover::prepare {

bool LabelOptions::means_none(const Cell& label) const {
  return std::ranges::any_of(missing, [&](std::string_view text) {
    return text_of(label) == text || (number_in(text) && number_in(text) == number_in(label));
  });
}

std::string ColumnRoles::date_format_of(const std::string& column) const {
  for (const std::string& key : {column, std::string()}) {
    if (const auto found = date_formats.find(key); found != date_formats.end())
      return found->second;
  }
  return "";
}

std::vector<ColumnName> ColumnRoles::all() const {
  std::vector<ColumnName> names = labels;
  if (time) names.push_back(*time);
  if (weight) names.push_back(*weight);
  for (const FeatureRole& feature : features) names.push_back(feature.column);
  for (const Reference& reference : references) names.push_back(reference.column);
  return names;
}

bool Description::has_edge_attributes() const {
  const auto is_timed = [](const NodeFiles& files) { return files.roles.time.has_value(); };
  return std::ranges::any_of(nodes, is_timed) ||
         std::ranges::any_of(edges, &EdgeFiles::has_attributes);
}

}  // namespace drover::prepare
