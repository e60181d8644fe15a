#include "dist-runtime/prepare/formats/array_rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

using Kind = ArrayLayout::Kind;

constexpr uint64_t max_rows = 1ULL << 40;
constexpr uint64_t max_row_bytes = 64 * mib;

template <class Value>
Value load(const char* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

void check_layout(const ArrayLayout& layout, const Bytes& data) {
  const size_t size = layout.element_bytes;
  const bool text = layout.kind == Kind::bytes || layout.kind == Kind::utf32;
  if (text ? size == 0 || size > max_row_bytes
           : !std::has_single_bit(size) || size > 8 || (layout.kind == Kind::real && size == 1)) {
    fail("{}: Drover does not read elements of {} bytes of this kind", data.name(), size);
  }
  if (layout.rows > max_rows || layout.width > max_columns || layout.width == 0 ||
      layout.width * size > max_row_bytes || layout.rows > UINT64_MAX / (layout.width * size)) {
    fail("{}: the array is {} by {}; the limits are 2^40 rows, 1 to {} columns, and {} a row",
         data.name(), layout.rows, layout.width, format_count(max_columns),
         format_size(max_row_bytes));
  }
  const uint64_t bytes = layout.rows * layout.width * size;
  if (const auto region = data.in_place(); region && region->size != bytes) {
    fail("{}: its header promises {} bytes of data, and there are {}; {}", data.name(),
         format_count(bytes), format_count(region->size),
         region->size < bytes ? "the file is cut short" : "it should hold one array");
  }
}

class ArrayRows final : public Rows {
 public:
  ArrayRows(std::unique_ptr<Bytes> data, const ArrayLayout& layout, const Workspace& workspace)
      : data_(std::move(data)),
        layout_(layout),
        workspace_(workspace),
        row_bytes_(layout.width * layout.element_bytes) {
    check_layout(layout, *data_);
    shape_ = {.width = layout.width, .is_array = true, .rows = layout.rows};
  }

  bool next() override {
    if (row_ == layout_.rows) {
      // Reading on to the end also makes a decompressor check its checksum.
      if (!columns_ && !data_->peek(1).empty()) refuse("more data follows the array");
      return false;
    }
    offset_ += row_bytes_;
    if (offset_ >= block_.size()) read_block();
    ++row_;
    return true;
  }

  Cell cell(size_t column) const override {
    const size_t size = layout_.element_bytes;
    const char* bytes = block_.data() + offset_ + column * size;
    switch (layout_.kind) {
      case Kind::real:
        return size == 4   ? load<float>(bytes)
               : size == 8 ? load<double>(bytes)
                           : from_half(load<uint16_t>(bytes));
      case Kind::signed_integer:
        return size == 8   ? load<int64_t>(bytes)
               : size == 4 ? load<int32_t>(bytes)
               : size == 2 ? load<int16_t>(bytes)
                           : int64_t{load<int8_t>(bytes)};
      case Kind::boolean:
      case Kind::unsigned_integer: {
        uint64_t value = 0;
        std::memcpy(&value, bytes, size);
        if (std::in_range<int64_t>(value)) return static_cast<int64_t>(value);
        return keep(column, std::to_string(value));
      }
      case Kind::bytes:
        return keep(column, std::string(bytes, strnlen(bytes, size)));
      case Kind::utf32:
        break;
    }
    if (!decoder_) decoder_.emplace("UTF-32LE", data_->name());
    const std::string padded = decoder_->decode({bytes, size});
    return keep(column, padded.substr(0, padded.find('\0')));
  }

  std::span<const float> floats() const override {
    if (layout_.kind != Kind::real || layout_.element_bytes != sizeof(float)) return {};
    return {reinterpret_cast<const float*>(block_.data() + offset_), layout_.width};
  }

  std::string where() const override {
    return row_ == 0 ? data_->name() : strf("{}: index {}", data_->name(), row_ - 1);
  }

 private:
  Cell keep(size_t column, std::string text) const {
    if (text.empty()) return {};
    texts_.resize(layout_.width);
    return std::string_view(texts_[column] = std::move(text));
  }

  void read_block() {
    const bool by_columns = layout_.column_major && layout_.width > 1;
    const size_t rows = std::min((by_columns ? 8 : 1) * mib / row_bytes_ + 1, layout_.rows - row_);
    block_.resize(rows * row_bytes_);
    offset_ = 0;
    if (by_columns) {
      gather_columns(rows);
    } else if (data_->read(block_) < block_.size()) {
      fail("{}: the file is cut short; copy or download it again", data_->name());
    }
    if (!layout_.big_endian || layout_.kind == Kind::bytes) return;
    const size_t unit = layout_.kind == Kind::utf32 ? 4 : layout_.element_bytes;
    for (size_t at = 0; at + unit <= block_.size(); at += unit) {
      std::reverse(block_.data() + at, block_.data() + at + unit);
    }
  }

  void gather_columns(size_t rows) {
    if (!columns_) columns_ = as_region(*data_, workspace_);
    const size_t size = layout_.element_bytes;
    std::vector<char> run(rows * size);
    for (size_t column = 0; column < layout_.width; ++column) {
      columns_->read((column * layout_.rows + row_) * size, run);
      for (size_t row = 0; row < rows; ++row) {
        std::memcpy(&block_[row * row_bytes_ + column * size], &run[row * size], size);
      }
    }
    workspace_.progress("reading " + data_->name(), row_, layout_.rows);
  }

  std::unique_ptr<Bytes> data_;
  ArrayLayout layout_;
  const Workspace& workspace_;
  size_t row_bytes_;
  std::optional<Region> columns_;
  std::vector<char> block_;  ///< Whole rows, little-endian.
  size_t offset_ = 0;
  uint64_t row_ = 0;
  mutable std::vector<std::string> texts_;
  mutable std::optional<Decoder> decoder_;
};

/// The columns of two tables.
class PairedRows : public Rows {
 public:
  PairedRows(std::unique_ptr<Rows> left, std::unique_ptr<Rows> right)
      : left_(std::move(left)), right_(std::move(right)) {
    if (right_->shape().width != 1) right_->refuse("the array should have one dimension");
    shape_ = {.width = left_->shape().width + 1, .is_array = true, .rows = right_->shape().rows};
  }

  bool next() override {
    const bool more = right_->next();
    if (left_->next() != more) refuse("its length is not that of " + left_->where());
    return more;
  }
  Cell cell(size_t column) const override {
    return column + 1 < shape_.width ? left_->cell(column) : right_->cell(0);
  }
  std::string where() const override { return right_->where(); }

 protected:
  std::unique_ptr<Rows> left_;
  std::unique_ptr<Rows> right_;
};

class CompressedRows final : public PairedRows {
 public:
  CompressedRows(std::unique_ptr<Rows> offsets, std::unique_ptr<Rows> indices, bool swap)
      : PairedRows(std::move(offsets), std::move(indices)), swap_(swap) {
    if (shape_.width != 2) left_->refuse("the array should have one dimension");
  }

  bool next() override {
    while (taken_ == end_ && left_->next()) {
      const auto end = whole_number_in(left_->cell(0));
      if (!end || *end < end_ || (++major_ < 0 && *end != 0)) {
        left_->refuse("the offsets do not rise from 0");
      }
      end_ = *end;
    }
    const bool more = taken_ < end_;
    if (right_->next() != more) refuse("its length is not the last offset");
    taken_ += more ? 1 : 0;
    return more;
  }

  Cell cell(size_t column) const override {
    return (column == 0) != swap_ ? Cell(major_) : right_->cell(0);
  }

 private:
  bool swap_;
  int64_t major_ = -2;  ///< Row N is known once offset N + 1 has been read.
  int64_t end_ = 0;
  int64_t taken_ = 0;
};

}  // namespace

ArrayLayout ArrayLayout::transposed() const {
  ArrayLayout other = *this;
  std::swap(other.rows, other.width);
  other.column_major = !column_major;
  return other;
}

std::unique_ptr<Rows> open_array(std::unique_ptr<Bytes> data, const ArrayLayout& layout,
                                 const Workspace& workspace) {
  return std::make_unique<ArrayRows>(std::move(data), layout, workspace);
}

std::unique_ptr<Rows> open_compressed(std::unique_ptr<Rows> offsets, std::unique_ptr<Rows> indices,
                                      bool swap) {
  return std::make_unique<CompressedRows>(std::move(offsets), std::move(indices), swap);
}

std::unique_ptr<Rows> side_by_side(std::unique_ptr<Rows> left, std::unique_ptr<Rows> right) {
  return std::make_unique<PairedRows>(std::move(left), std::move(right));
}

}  // namespace drover::prepare
