#include "dist-runtime/prepare/formats/rows.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

std::string describe_columns(const TableShape& shape) {
  return shape.names.empty() ? counted(shape.width, "column")
                             : "the columns " + listed(shape.names);
}

class Shards final : public Rows {
 public:
  explicit Shards(std::vector<RowsOpener> shards) : shards_(std::move(shards)) {
    do {
      current_ = shards_.at(opened_++)(nullptr);
    } while (current_->shape().width == 0 && opened_ < shards_.size());
    shape_ = current_->shape();
    first_ = current_->where();
    for (size_t shard = opened_; shard < shards_.size() && shape_.rows; ++shard) {
      const auto rows = open(shard)->shape().rows;
      shape_.rows = rows ? std::optional(*shape_.rows + *rows) : std::nullopt;
    }
  }

  bool next() override {
    while (!current_->next()) {
      if (opened_ == shards_.size()) return false;
      current_ = open(opened_++);
    }
    return true;
  }

  Cell cell(size_t column) const override { return current_->cell(column); }
  std::span<const float> floats() const override { return current_->floats(); }
  std::string where() const override { return current_->where(); }

 private:
  std::unique_ptr<Rows> open(size_t shard) const {
    auto rows = shards_[shard](&shape_);
    const TableShape& found = rows->shape();
    const bool renamed = !found.names.empty() && !shape_.names.empty() &&
                         lowercase(join(found.names, "\n")) != lowercase(join(shape_.names, "\n"));
    if (found.width > 0 &&
        (found.width != shape_.width || renamed || found.is_array != shape_.is_array)) {
      rows->refuse(
          strf("it has {}, so it is not a shard of the same table as {}, which has {}; "
               "name the files that are meant",
               describe_columns(found), first_, describe_columns(shape_)));
    }
    return rows;
  }

  std::vector<RowsOpener> shards_;
  size_t opened_ = 0;
  std::unique_ptr<Rows> current_;
  std::string first_;
};

}  // namespace

void Rows::refuse(std::string_view message) const {
  fail("{}: {}", where(), message);
}

std::string Rows::describe_column(size_t column) const {
  return column < shape_.names.size() && !shape_.names[column].empty()
             ? in_quotes(shape_.names[column])
             : std::to_string(column + 1);
}

std::unique_ptr<Rows> concatenate(std::vector<RowsOpener> shards) {
  if (shards.size() == 1) return shards[0](nullptr);
  return std::make_unique<Shards>(std::move(shards));
}

}  // namespace drover::prepare
