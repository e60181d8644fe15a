#pragma once

#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {

/// Says which of a DistDGL partition's named arrays are features, labels and masks. --features and
/// --labels choose among them, by NAME or by TYPE/NAME.
class DglNodeData {
 public:
  DglNodeData(fs::path file, const Sources& sources);

  void assign(const std::string& type, std::vector<TableSource> arrays, NodeFiles& nodes);
  /// Returns whether --labels names a file. Throws if a flag names an array that no node type has.
  bool finish();

 private:
  bool is_named(const TableSource& array, std::span<const std::string> names);
  void take_labels(const std::string& type, std::vector<TableSource>& arrays, NodeFiles& nodes);

  fs::path file_;
  const Sources& sources_;
  std::vector<std::string> features_;
  std::vector<std::string> labels_;
  std::set<std::string> unmatched_;
  std::vector<std::string> all_;
  bool labelled_ = false;
};

}  // namespace drover::prepare
