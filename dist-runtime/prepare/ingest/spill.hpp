#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "dist-runtime/prepare/formats/bytes.hpp"

namespace drover::prepare {

/// The last reading of a scratch file frees its space on the way.
enum class Reading { repeatable, last };

/// A sequence of plain values that is written once and then read from its start, any number of
/// times. It lies in a scratch file, so the kernel keeps in memory as much as there is room for.
template <class Value>
class Spill {
 public:
  explicit Spill(const Workspace& workspace)
      : file_{.name = workspace.directory(),
              .file = std::make_shared<Fd>(workspace.scratch_file())} {}

  uint64_t size() const { return file_.size / sizeof(Value) + pending_.size(); }

  void push_back(const Value& value) {
    if (pending_.size() >= batch) flush();
    pending_.push_back(value);
  }

  void append(std::span<const Value> values) {
    if (pending_.size() + values.size() > batch) flush();
    pending_.insert(pending_.end(), values.begin(), values.end());
  }

  /// Frees the buffer for writing.
  void seal() {
    flush();
    pending_ = std::vector<Value>();
  }

  class Reader {
   public:
    explicit Reader(const Spill& spill, uint64_t first = 0, Reading reading = Reading::repeatable)
        : spill_(&spill), reading_(reading), first_(first) {}

    /// The next `count` values, which must exist. Valid until the next call.
    std::span<const Value> take(size_t count) {
      if (count > end_ - begin_) refill(count);
      return std::span(buffer_).subspan(std::exchange(begin_, begin_ + count), count);
    }

   private:
    void refill(size_t count) {
      first_ += std::exchange(begin_, 0);
      end_ = std::min<uint64_t>(std::max(count, batch), spill_->size() - first_);
      buffer_.resize(std::max(buffer_.size(), end_));
      spill_->read(first_, std::span(buffer_).first(end_));
      const uint64_t passed =
          std::min(first_ * sizeof(Value), spill_->file_.size) / (2 * mib) * (2 * mib);
      if (reading_ == Reading::repeatable || passed == discarded_) return;
      spill_->file_.slice(discarded_, passed - discarded_).discard();
      discarded_ = passed;
    }

    const Spill* spill_;
    Reading reading_;
    uint64_t discarded_ = 0;  ///< In bytes.
    std::vector<Value> buffer_;
    uint64_t first_;  ///< The place of the buffer's first value.
    size_t begin_ = 0;
    size_t end_ = 0;
  };

  /// Visits every value. `tell` is called now and then with the number visited so far.
  template <class Visit, class Tell>
  void for_each(Visit visit, Tell tell) const {
    Reader reader(*this);
    for (uint64_t done = 0; done < size(); done += batch) {
      for (const Value& value : reader.take(std::min<uint64_t>(batch, size() - done))) visit(value);
      tell(done);
    }
  }

 private:
  static constexpr size_t batch = 128 * kib / sizeof(Value);

  void flush() {
    const std::string_view bytes(reinterpret_cast<const char*>(pending_.data()),
                                 pending_.size() * sizeof(Value));
    write_all(file_.file->get(), bytes, file_.name);
    file_.size += bytes.size();
    pending_.clear();
  }

  void read(uint64_t first, std::span<Value> out) const {
    const uint64_t stored = file_.size / sizeof(Value);
    const size_t from_file = first < stored ? std::min<uint64_t>(out.size(), stored - first) : 0;
    if (from_file > 0) {
      file_.read(first * sizeof(Value),
                 {reinterpret_cast<char*>(out.data()), from_file * sizeof(Value)});
    }
    if (from_file == out.size()) return;
    std::ranges::copy(
        std::span(pending_).subspan(first + from_file - stored, out.size() - from_file),
        out.subspan(from_file).begin());
  }

  Region file_;
  std::vector<Value> pending_;
};

}  // namespace drover::prepare
