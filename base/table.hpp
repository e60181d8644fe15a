#pragma once

#include <string>
#include <vector>

namespace drover {

/// Text in aligned columns. Cells are made printable.
class Table {
 public:
  using Row = std::vector<std::string>;

  explicit Table(const Row& heading) { add(heading); }
  void add(const Row& row);
  std::string text() const;

 private:
  std::vector<Row> rows_;
  std::vector<size_t> widths_;
};

}  // namespace drover
