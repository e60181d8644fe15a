#include <algorithm>

#include "python/binding/handles.hpp"

namespace drover::python {

void PythonGroup::call(Collective kind, void* bytes, uint64_t size, int rank, void* out) const {
  // Not an Error, which would pass for a checkpoint's own failure. Python raises what went wrong.
  if (size > 0 && callback_(kind, bytes, size, rank, out) != 0)
    throw std::runtime_error("a collective failed");
}

std::vector<std::string> PythonGroup::gather(std::string_view own, protocol::Activity /*label*/) {
  std::string padded(own);
  if (ranks_ == 1) return {padded};
  uint64_t size = own.size();
  std::vector<uint64_t> sizes(ranks_);
  call(Collective::all_gather, &size, sizeof size, 0, sizes.data());
  padded.resize(std::ranges::max(sizes));
  std::string all(padded.size() * ranks_, 0);
  call(Collective::all_gather, padded.data(), padded.size(), 0, all.data());
  std::vector<std::string> each;
  each.reserve(sizes.size());
  for (size_t rank = 0; rank < sizes.size(); ++rank)
    each.push_back(all.substr(rank * padded.size(), sizes[rank]));
  return each;
}

void PythonGroup::broadcast(std::string& bytes, int root, protocol::Activity /*label*/) {
  if (ranks_ == 1) return;
  uint64_t size = bytes.size();
  call(Collective::broadcast, &size, sizeof size, root);
  bytes.resize(size);
  call(Collective::broadcast, bytes.data(), size, root);
}

void PythonGroup::send(std::span<std::byte> bytes, int rank) {
  call(Collective::send, bytes.data(), bytes.size(), rank);
}

void PythonGroup::receive(std::span<std::byte> bytes, int rank) {
  call(Collective::receive, bytes.data(), bytes.size(), rank);
}

}  // namespace drover::python
