#pragma once

#include "dist-runtime/prepare/ingest/node_table.hpp"

namespace drover::prepare {

/// Collects classes as they are written. Only when all are known is it clear whether they are
/// numbers or names.
class Classes {
 public:
  Classes(NodeTable& node_table, const TableSource& table, size_t column)
      : node_table_(node_table),
        table_(table),
        column_(column),
        of_node_(node_table.nodes.classes) {}

  void take(const Rows& rows, uint32_t node);
  /// Gives the nodes their classes' final numbers.
  graph::LabelSet finish();
  /// After finish(): each class, and how many nodes it has.
  std::string describe(const graph::LabelSet& set) const;

 private:
  std::string quoted(uint32_t label) const;
  /// Where the label first occurs. Rereads the table, since keeping a location for each of a
  /// million classes would fill the memory.
  std::string first_place(uint32_t label) const;
  [[noreturn]] void refuse(uint32_t label, std::string_view fault) const;
  bool are_names() const;
  std::vector<int32_t> by_name(graph::LabelSet& set) const;
  void warn_of_similar_names(std::vector<uint32_t> labels) const;
  std::vector<int32_t> by_number(graph::LabelSet& set) const;

  NodeTable& node_table_;
  const TableSource& table_;
  size_t column_;
  std::vector<int32_t>& of_node_;
  IdTable written_;
};

}  // namespace drover::prepare
