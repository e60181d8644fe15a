#include "dist-runtime/prepare/formats/rows.hpp"

#include <numeric>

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

class JoinedShards final : public Rows {
 public:
  explicit JoinedShards(std::vector<RowsOpener> shards) : shards_(std::move(shards)) {
    std::vector<std::string> files;
    for (size_t shard = 0; shard < shards_.size(); ++shard) {
      auto rows = open(shard);
      if (first_.width == 0) {
        shape_ = first_ = rows->shape();
        first_file_ = rows->where();
        first_shard_ = shard;
      }
      places_.push_back(place_columns(*rows));
      files.push_back(rows->where());
      if (shard == 0) current_ = std::move(rows);
    }
    shape_.rows.reset();
    for (size_t shard = 0; shard < shards_.size(); ++shard) {
      if (places_[shard].empty()) continue;
      places_[shard].resize(shape_.width, absent);
      for (size_t column = 0; column < shape_.width; ++column) {
        if (places_[shard][column] == absent) shape_.lacking.emplace(column, files[shard]);
      }
    }
  }

  bool next() override {
    while (!current_->next()) {
      if (shard_ + 1 == shards_.size()) return false;
      current_ = open(++shard_);
    }
    return true;
  }

  Cell cell(size_t column) const override {
    const size_t own = places_[shard_][column];
    return own == absent ? Cell() : current_->cell(own);
  }
  size_t shard() const override { return shard_; }
  std::string where() const override { return current_->where(); }

 private:
  static constexpr size_t absent = SIZE_MAX;

  std::unique_ptr<Rows> open(size_t shard) const {
    return shards_[shard](first_.width > 0 && shard > first_shard_ ? &first_ : nullptr);
  }

  /// For each column so far, which of the shard's it is. Adds those that are new.
  std::vector<size_t> place_columns(const Rows& rows) {
    const TableShape& own = rows.shape();
    std::vector<size_t> places(own.width == 0 ? 0 : shape_.width, absent);
    if (own.width == 0) return places;
    if (own.names.empty() || first_.names.empty()) {
      if (own.width != first_.width) {
        rows.refuse(strf("it has {}, and {} has {}; give both a header", describe_columns(own),
                         first_file_, describe_columns(first_)));
      }
      std::iota(places.begin(), places.begin() + static_cast<ptrdiff_t>(own.width), 0);
      return places;
    }
    std::multimap<std::string, size_t> unmatched;
    for (size_t column = 0; column < shape_.width; ++column)
      unmatched.emplace(lowercase(shape_.names[column]), column);
    for (size_t column = 0; column < own.width; ++column) {
      const auto [found, end] = unmatched.equal_range(lowercase(own.names[column]));
      const size_t joined = found == end ? shape_.width++ : found->second;
      if (found == end) shape_.names.push_back(own.names[column]);
      if (found != end) unmatched.erase(found);
      places.resize(shape_.width, absent);
      places[joined] = column;
      if (const auto file = own.lacking.find(column); file != own.lacking.end())
        shape_.lacking.emplace(joined, file->second);
    }
    return places;
  }

  std::vector<RowsOpener> shards_;
  std::vector<std::vector<size_t>> places_;  ///< By shard; empty for one that has no rows.
  TableShape first_;                         ///< Of the first shard that has rows.
  std::string first_file_;
  size_t first_shard_ = 0;
  size_t shard_ = 0;
  std::unique_ptr<Rows> current_;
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

std::unique_ptr<Rows> join_by_name(std::vector<RowsOpener> shards) {
  if (shards.size() == 1) return shards[0](nullptr);
  return std::make_unique<JoinedShards>(std::move(shards));
}

}  // namespace drover::prepare
