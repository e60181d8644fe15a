#include "dist-runtime/data/loaders/id_index.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "dist-runtime/data/rpc/part_arrays.hpp"

namespace drover::data {

IdIndex::IdIndex(std::span<std::byte> memory, const graph::Manifest& manifest)
    : manifest_(manifest), numbers_(reinterpret_cast<int64_t*>(memory.data()), manifest.nodes()) {
  auto* next = reinterpret_cast<graph::NodeId*>(memory.data() + numbers_.size_bytes());
  for (size_t type = 0; type < manifest.node_types.size(); ++type)
    next += ordered_.emplace_back(next, manifest.nodes_of(type)).size();
}

void IdIndex::fill(GraphAccess graph, protocol::Progress progress) {
  std::vector<int64_t> seen(ordered_.size());
  uint32_t next = 0;
  for (int part = 0; part < std::ssize(manifest_.parts); ++part) {
    for (size_t type = 0; type < ordered_.size(); ++type) {
      const auto numbers = numbers_.subspan(next, manifest_.parts[part].nodes[type]);
      if (manifest_.node_types[type].ids == "string") {
        std::iota(numbers.begin(), numbers.end(), seen[type]);
      } else {
        read_array(graph, part, graph::array::original_ids(type), std::as_writable_bytes(numbers));
      }
      for (size_t left = numbers.size(); left > 0; --left)
        ordered_[type][seen[type]++] = graph::NodeId{next++};
      progress.beat();
    }
  }
  for (const std::span<graph::NodeId> nodes : ordered_) {
    const auto is_place = [&](graph::NodeId node) {
      return static_cast<uint64_t>(number_of(node)) < nodes.size();
    };
    if (std::ranges::all_of(nodes, is_place)) {
      for (const graph::NodeId node : std::vector(nodes.begin(), nodes.end()))
        nodes[number_of(node)] = node;
    } else {
      std::ranges::sort(nodes, {}, [this](graph::NodeId node) { return number_of(node); });
    }
    progress.beat();
  }
}

void IdIndex::find(size_t node_type, std::span<const int64_t> numbers, graph::NodeId* out) const {
  const std::span<const graph::NodeId> nodes = ordered(node_type);
  const bool dense = !nodes.empty() && number_of(nodes.back()) + 1 == std::ssize(nodes);
  for (const int64_t number : numbers) {
    const auto place =
        dense ? static_cast<size_t>(number)
              : static_cast<size_t>(
                    std::ranges::lower_bound(
                        nodes, number, {}, [this](graph::NodeId node) { return number_of(node); }) -
                    nodes.begin());
    if (place >= nodes.size() || (!dense && number_of(nodes[place]) != number)) {
      throw std::out_of_range(
          strf("the graph has no node {}{}", number,
               manifest_.has_node_types()
                   ? " of the type " + in_quotes(manifest_.node_types[node_type].name)
                   : ""));
    }
    *out++ = nodes[place];
  }
}

}  // namespace drover::data
