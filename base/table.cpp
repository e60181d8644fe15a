#include "base/table.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace drover {

void Table::add(const Row& row) {
  Row& cells = rows_.emplace_back();
  widths_.resize(std::max(widths_.size(), row.size()));
  for (const std::string& cell : row) {
    size_t& width = widths_[cells.size()];
    width = std::max(width, cells.emplace_back(printable(cell)).size());
  }
}

std::string Table::text() const {
  std::string text;
  for (const Row& row : rows_) {
    for (size_t column = 0; column < row.size(); ++column) {
      text.append(row[column]).append(widths_[column] + 2 - row[column].size(), ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace drover
