#pragma once

#include "dist-runtime/prepare/ingest/description.hpp"
#include "dist-runtime/prepare/ingest/id_table.hpp"

namespace drover::prepare {

/// Collects classes as they are written. Only when all are known is it clear whether they are
/// numbers or names.
class Classes {
 public:
  /// Is told the bytes that a new class needs, and how many there are. Throws if there is no room.
  using Reserve = std::function<void(uint64_t bytes, uint32_t classes)>;

  Classes(const TableSource& table, size_t column, const LabelOptions& options,
          Workspace& workspace, Reserve reserve)
      : table_(table),
        column_(column),
        options_(options),
        workspace_(workspace),
        reserve_(std::move(reserve)) {}

  /// A provisional number for the row's class, or -1 for none.
  int32_t take(const Rows& rows);
  std::string quoted(uint32_t label) const;
  /// `rows` is how many nodes or edges there are.
  graph::LabelSet finish(uint64_t rows);
  /// After finish(): the class, or -1, for a provisional number.
  int32_t final_number(int32_t label) const { return label < 0 ? -1 : class_of_[label]; }

 private:
  /// Where the label first occurs. Rereads the table, since keeping a location for each of a
  /// million classes would fill the memory.
  std::string first_place(uint32_t label) const;
  [[noreturn]] void refuse(uint32_t label, std::string_view fault) const;
  bool are_names() const;
  std::vector<int32_t> by_name(graph::LabelSet& set) const;
  void warn_of_similar_names(std::vector<uint32_t> labels) const;
  std::vector<int32_t> by_number(graph::LabelSet& set, uint64_t rows) const;

  const TableSource& table_;
  size_t column_;
  const LabelOptions& options_;
  Workspace& workspace_;
  Reserve reserve_;
  IdTable written_;
  std::vector<int32_t> class_of_;
};

/// Each class, and its size. `noun` is what has the labels.
std::string describe_classes(const graph::LabelSet& set, std::span<const uint32_t> counts,
                             std::string_view noun);

}  // namespace drover::prepare
