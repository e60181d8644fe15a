#include "dist-runtime/data/sampling/edge_examples.hpp"

#include <cstring>
#include <numeric>

#include "protocol/fault.hpp"

namespace drover::data {

EdgeExamples::EdgeExamples(GraphAccess graph, std::span<const protocol::HostLayout> hosts,
                           const SeedSpec& seeds)
    : graph_(graph), spec_(seeds), ends_(hosts.size()), seeds_(graph.book.nodes()) {
  for (size_t host = 0; host < hosts.size(); ++host) {
    if (host == graph.host) {
      ends_[host] = graph.shard.message_count();
    } else if (hosts[host].parts.size() > 0) {
      graph.servers.start(host, CountEdges(), std::span(&ends_[host], 1));
    }
  }
  graph.servers.wait();
  std::inclusive_scan(ends_.begin(), ends_.end(), ends_.begin());
  if (ends_.back() == 0) {
    throw protocol::Fault(protocol::Cause::bad_data,
                          "the split of the edges leaves none to train on",
                          "a larger first share in train.edge_split");
  }
}

std::span<const graph::Triple> EdgeExamples::fetch(std::span<uint64_t> positions) {
  edges_.resize(positions.size());
  for (std::span out(edges_); !out.empty();) {
    const auto end = std::ranges::upper_bound(ends_, positions[0]);
    const auto host = static_cast<size_t>(end - ends_.begin());
    const auto most = positions.first(std::min<size_t>(positions.size(), 65536));
    const std::span some(most.begin(), std::ranges::lower_bound(most, *end));
    for (uint64_t& position : some) position -= host == 0 ? 0 : end[-1];
    if (host == graph_.host) {
      std::ranges::transform(some, out.begin(),
                             [&](uint64_t at) { return graph_.shard.message(at); });
    } else {
      graph_.servers.start(host, GetEdges{some}, out.first(some.size()));
    }
    positions = positions.subspan(some.size());
    out = out.subspan(some.size());
  }
  graph_.servers.wait();
  return edges_;
}

std::vector<graph::NodeId> EdgeExamples::likely_seeds(graph::Share share) {
  positions_.resize(std::min<uint64_t>(share.count, 1 << 20));
  for (size_t at = 0; at < positions_.size(); ++at)
    positions_[at] = share.first + at * (share.count / positions_.size());
  std::vector<graph::NodeId> nodes;
  for (const graph::Triple& edge : fetch(positions_))
    nodes.insert(nodes.end(), {edge.source, edge.target});
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  return nodes;
}

void EdgeExamples::draw_negatives(std::span<const graph::Triple> edges, Key key) {
  const PartitionBook& book = graph_.book;
  std::vector<int32_t> set_of_type(book.node_types(), -1);
  int32_t sets = 0;
  negatives_.clear();
  for (size_t at = 0; at < edges.size(); ++at) {
    const size_t type = book.type_of(edges[at].target);
    if (set_of_type[type] < 0 || !spec_.shared_negatives) {
      set_of_type[type] = sets++;
      for (int draw = 0; draw < spec_.negatives; ++draw) {
        const uint64_t number = key.at(negatives_.size()).below(book.nodes_of(type));
        negatives_.push_back(seeds_.insert(book.nth_of(type, static_cast<uint32_t>(number))));
      }
    }
    labels_[at].negatives = set_of_type[type];
  }
}

BatchLayout EdgeExamples::sample(BatchBuilder& builder, graph::Share share, graph::Share batch,
                                 BatchTag tag) {
  const uint64_t bytes_before = graph_.servers.bytes();
  const Key order = Key(spec_.seed, Purpose::shuffle).at(tag.epoch).at(tag.rank);
  positions_.resize(batch.count);
  for (size_t at = 0; at < batch.count; ++at)
    positions_[at] = share.first + (spec_.shuffle ? permuted(batch.first + at, share.count, order)
                                                  : batch.first + at);
  std::ranges::sort(positions_);
  const std::span<const graph::Triple> edges = fetch(positions_);

  seeds_.clear();
  labels_.clear();
  left_out_.clear();
  for (const graph::Triple& edge : edges) {
    const LinkLabel label{.source = seeds_.insert(edge.source),
                          .target = seeds_.insert(edge.target),
                          .relation = static_cast<int32_t>(edge.relation)};
    labels_.push_back(label);
    left_out_.insert(left_out_.end(), {{label.target, edge.source}, {label.source, edge.target}});
  }
  std::ranges::sort(left_out_);
  left_out_.erase(std::ranges::unique(left_out_).begin(), left_out_.end());
  draw_negatives(edges, batch_key(spec_.seed, Purpose::negatives, tag));

  BatchLayout layout =
      builder.sample(seeds_.nodes(), batch_key(spec_.seed, Purpose::sampling, tag), left_out_);
  layout.header.examples = static_cast<uint32_t>(labels_.size());
  layout.header.traffic.bytes = graph_.servers.bytes() - bytes_before;
  layout.add(field::links, labels_.size(), sizeof(LinkLabel) / sizeof(int32_t));
  layout.add(field::negatives, negatives_.size());
  return layout;
}

void EdgeExamples::fill(const Batch& batch) const {
  std::ranges::copy(std::as_bytes(std::span(labels_)),
                    std::as_writable_bytes(batch[field::links]).begin());
  std::ranges::copy(negatives_, batch[field::negatives].begin());
}

}  // namespace drover::data
