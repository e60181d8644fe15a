#pragma once

#include <cstring>

#include "dist-runtime/prepare/ingest/spill.hpp"

namespace drover::prepare {

/// A merge sort through scratch files, of records that are a key and any bytes.
template <class SortKey>
class ExternalSort {
 public:
  /// It holds about `room` bytes in memory.
  ExternalSort(const Workspace& workspace, uint64_t room)
      : workspace_(workspace),
        run_bytes_(std::min(room / 3, 32 * mib)),
        fan_in_(std::clamp<size_t>(room / (512 * kib), 16, 256)) {
    // Only the pages that are used count, and growing would hold two copies.
    entries_.reserve(run_bytes_ / sizeof(Entry) + 1);
    payloads_.reserve(run_bytes_);
  }

  void add(const SortKey& key, std::span<const std::byte> payload = {}) {
    if (entries_.size() * sizeof(Entry) + payloads_.size() + payload.size() >= run_bytes_) spill();
    entries_.push_back({.key = key,
                        .offset = static_cast<uint32_t>(payloads_.size()),
                        .bytes = static_cast<uint32_t>(payload.size())});
    payloads_.insert(payloads_.end(), payload.begin(), payload.end());
  }

  /// Calls `visit` with each key and its payload, in the keys' order.
  template <class Visit>
  void drain(Visit visit) && {
    if (runs_.empty()) return sort_in_memory(visit);
    spill();
    entries_ = std::vector<Entry>();
    payloads_ = std::vector<std::byte>();
    merge(runs_, visit);
  }

 private:
  struct Entry {
    SortKey key;
    uint32_t offset = 0;
    uint32_t bytes = 0;
  };

  struct Run {
    Spill<std::byte> records;
    uint64_t count = 0;
    int merges = 0;  ///< How often its records have been merged.

    void operator()(const SortKey& key, std::span<const std::byte> payload) {
      const Entry entry{.key = key, .bytes = static_cast<uint32_t>(payload.size())};
      records.append(std::as_bytes(std::span(&entry, 1)));
      records.append(payload);
      ++count;
    }
  };

  struct Cursor {
    Spill<std::byte>::Reader reader;
    uint64_t left = 0;
    Entry entry{};
    std::span<const std::byte> payload;

    bool advance() {
      if (left == 0) return false;
      --left;
      std::memcpy(&entry, reader.take(sizeof entry).data(), sizeof entry);
      payload = reader.take(entry.bytes);
      // Many runs' buffers do not fit in the CPU's cache. The next entry follows the payload.
      for (size_t at = 0; at < std::min<size_t>(payload.size() + 128, 1024); at += 64)
        __builtin_prefetch(payload.data() + at);
      return true;
    }
  };

  template <class Visit>
  void sort_in_memory(Visit& visit) {
    std::sort(entries_.begin(), entries_.end(),
              [](const Entry& one, const Entry& other) { return one.key < other.key; });
    for (const Entry& entry : entries_)
      visit(entry.key, std::span<const std::byte>(payloads_).subspan(entry.offset, entry.bytes));
    entries_.clear();
    payloads_.clear();
  }

  void spill() {
    sort_in_memory(runs_.emplace_back(Run{.records = Spill<std::byte>(workspace_)}));
    runs_.back().records.seal();
    while (runs_.size() >= fan_in_ && runs_[runs_.size() - fan_in_].merges == runs_.back().merges) {
      Run merged{.records = Spill<std::byte>(workspace_), .merges = runs_.back().merges + 1};
      merge(std::span(runs_).last(fan_in_), merged);
      merged.records.seal();
      runs_.erase(runs_.end() - static_cast<ptrdiff_t>(fan_in_), runs_.end());
      runs_.push_back(std::move(merged));
    }
  }

  template <class Visit>
  static void merge(std::span<const Run> runs, Visit& visit) {
    std::vector<Cursor> cursors;
    std::vector<Cursor*> heap;
    cursors.reserve(runs.size());
    for (const Run& run : runs) {
      cursors.push_back(
          {.reader = Spill<std::byte>::Reader(run.records, 0, Reading::last), .left = run.count});
      if (cursors.back().advance()) heap.push_back(&cursors.back());
    }
    const auto later = [](const Cursor* one, const Cursor* other) {
      return other->entry.key < one->entry.key;
    };
    std::ranges::make_heap(heap, later);
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, later);
      Cursor& first = *heap.back();
      visit(first.entry.key, first.payload);
      if (first.advance()) {
        std::ranges::push_heap(heap, later);
      } else {
        heap.pop_back();
      }
    }
  }

  const Workspace& workspace_;
  uint64_t run_bytes_;
  size_t fan_in_;  ///< How many runs are merged at a time.
  std::vector<Entry> entries_;
  std::vector<std::byte> payloads_;
  std::vector<Run> runs_;
};

}  // namespace drover::prepare
