#include "dist-runtime/data/sampling/link_examples.hpp"

#include <numeric>

#include "budget/batch_size.hpp"
#include "protocol/fault.hpp"

namespace drover::data {

LinkExamples::LinkExamples(GraphAccess graph, std::span<const protocol::HostLayout> hosts,
                           const SeedSpec& seeds)
    : graph_(graph), spec_(seeds), ends_(hosts.size()) {
  if (seeds.kind == SeedSpec::Kind::timed_links) {
    table_.emplace(graph, seeds.relation.value_or(0), seeds.split);
    return;
  }
  for (size_t host = 0; host < hosts.size(); ++host) {
    if (host == graph.host) {
      ends_[host] = graph.shard.messages(seeds.relation).count();
    } else if (hosts[host].parts.size() > 0) {
      graph.servers.start(host, CountEdges{seeds.relation.value_or(all_relations)},
                          std::span(&ends_[host], 1));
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

void LinkExamples::fetch(std::span<uint64_t> positions) {
  edges_.resize(positions.size());
  if (table_) {
    EdgeRows rows = table_->fetch(positions);
    for (size_t at = 0; at < rows.size(); ++at)
      edges_[at] = {rows.ends[at][0], spec_.relation.value_or(0), rows.ends[at][1]};
    times_ = std::move(rows.times);
    return;
  }
  const graph::MessageIndex& own = graph_.shard.messages(spec_.relation);
  for (std::span out(edges_); !out.empty();) {
    const auto end = std::ranges::upper_bound(ends_, positions[0]);
    const auto host = static_cast<size_t>(end - ends_.begin());
    const auto most = positions.first(std::min<size_t>(positions.size(), 65536));
    const std::span some(most.begin(), std::ranges::lower_bound(most, *end));
    for (uint64_t& position : some) position -= host == 0 ? 0 : end[-1];
    if (host == graph_.host) {
      std::ranges::transform(some, out.begin(), [&](uint64_t at) { return own[at]; });
    } else {
      graph_.servers.start(host, GetEdges{some, spec_.relation.value_or(all_relations)},
                           out.first(some.size()));
    }
    positions = positions.subspan(some.size());
    out = out.subspan(some.size());
  }
  graph_.servers.wait();
}

std::vector<graph::NodeId> LinkExamples::likely_seeds(graph::Share share) {
  std::vector<uint64_t> positions = spread_over(share);
  fetch(positions);
  std::vector<graph::NodeId> nodes;
  for (const graph::Triple& edge : edges_) nodes.insert(nodes.end(), {edge.source, edge.target});
  return distinct(std::move(nodes));
}

graph::NodeId LinkExamples::draw_negative(size_t node_type, Key key) const {
  const PartitionBook& book = graph_.book;
  return book.nth_of(node_type, static_cast<uint32_t>(key.below(book.nodes_of(node_type))));
}

bool LinkExamples::has_timed_targets() const {
  return spec_.early_negatives && !edges_.empty() &&
         !graph_.manifest().node_types[graph_.book.type_of(edges_[0].target)].times.empty();
}

void LinkExamples::replace_late(std::span<graph::NodeId> drawn, std::span<const size_t> firsts,
                                Key key) const {
  constexpr int tries = 8;
  std::vector<size_t> late(drawn.size());
  std::iota(late.begin(), late.end(), 0);
  std::vector<graph::NodeId> nodes;
  std::vector<graph::Time> times;
  for (int tried = 1; tried <= tries && !late.empty(); ++tried) {
    nodes.clear();
    for (const size_t at : late) nodes.push_back(drawn[at]);
    fetch_times(graph_, nodes, times);
    for (size_t next = 0; const size_t at : std::exchange(late, {})) {
      const size_t first = firsts[at / spec_.negatives];
      if (times[next++] < times_[first]) continue;
      late.push_back(at);
      drawn[at] = tried < tries
                      ? draw_negative(graph_.book.type_of(drawn[at]), key.at(at).at(tried))
                      : edges_[first].target;
    }
  }
}

void LinkExamples::seed_without_time(Key key) {
  for (const graph::Triple& edge : edges_) {
    const LinkLabel label{.source = seeds_.insert(edge.source, 0),
                          .target = seeds_.insert(edge.target, 0),
                          .relation = static_cast<int32_t>(edge.relation)};
    labels_.push_back(label);
    left_out_.insert(left_out_.end(), {{label.target, edge.source}, {label.source, edge.target}});
  }
  std::ranges::sort(left_out_);
  left_out_.erase(std::ranges::unique(left_out_).begin(), left_out_.end());

  std::vector<int32_t> set_of_type(graph_.book.node_types(), -1);
  for (size_t at = 0; at < edges_.size(); ++at) {
    const size_t type = graph_.book.type_of(edges_[at].target);
    if (set_of_type[type] < 0 || !spec_.shared_negatives) {
      set_of_type[type] = static_cast<int32_t>(negatives_.size() / spec_.negatives);
      for (int draw = 0; draw < spec_.negatives; ++draw)
        negatives_.push_back(seeds_.insert(draw_negative(type, key.at(negatives_.size())), 0));
    }
    labels_[at].negatives = set_of_type[type];
  }
}

// Edges that are close in time share their negatives. Their targets are seen from the same time as
// those, the group's earliest, or a fuller history would give the targets away.
void LinkExamples::seed_by_time(Key key, bool keeps_times) {
  std::vector<size_t> order(edges_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t at) { return times_[at]; });
  const size_t group =
      spec_.shared_negatives ? budget::edges_sharing_negatives(order.size(), spec_.negatives) : 1;
  std::vector<size_t> firsts;
  for (size_t first = 0; first < order.size(); first += group) firsts.push_back(order[first]);
  std::vector<graph::NodeId> drawn(firsts.size() * spec_.negatives);
  for (size_t at = 0; at < drawn.size(); ++at)
    drawn[at] = draw_negative(graph_.book.type_of(edges_[0].target), key.at(at));
  if (has_timed_targets()) replace_late(drawn, firsts, key);

  const auto insert = [&](graph::NodeId node, size_t seen_from) {
    return seeds_.insert(node, keeps_times ? times_[seen_from] : 0);
  };
  for (size_t at = 0; at < drawn.size(); ++at)
    negatives_.push_back(insert(drawn[at], firsts[at / spec_.negatives]));
  for (size_t place = 0; place < order.size(); ++place) {
    const graph::Triple& edge = edges_[order[place]];
    labels_.push_back({.source = insert(edge.source, order[place]),
                       .target = insert(edge.target, firsts[place / group]),
                       .relation = static_cast<int32_t>(edge.relation),
                       .negatives = static_cast<int32_t>(place / group)});
  }
}

BatchLayout LinkExamples::sample(BatchBuilder& builder, graph::Share share, graph::Share batch,
                                 BatchTag tag) {
  const uint64_t bytes_before = graph_.servers.bytes();
  std::vector<uint64_t> positions = batch_positions(spec_, share, batch, tag);
  fetch(positions);

  seeds_.clear();
  labels_.clear();
  negatives_.clear();
  left_out_.clear();
  const Key key = batch_key(spec_.seed, Purpose::negatives, tag);
  const bool by_time = builder.samples_by_time() && table_;
  by_time || (table_ && has_timed_targets()) ? seed_by_time(key, by_time) : seed_without_time(key);

  BatchLayout layout =
      builder.sample({.nodes = seeds_.nodes(),
                      .times = by_time ? seeds_.times() : std::span<const graph::Time>(),
                      .left_out = left_out_},
                     batch_key(spec_.seed, Purpose::sampling, tag));
  layout.header.examples = static_cast<uint32_t>(labels_.size());
  layout.header.traffic.bytes = graph_.servers.bytes() - bytes_before;
  layout.add(field::links, labels_.size(), sizeof(LinkLabel) / sizeof(int32_t));
  layout.add(field::negatives, negatives_.size());
  return layout;
}

void LinkExamples::fill(const Batch& batch) const {
  std::ranges::copy(std::as_bytes(std::span(labels_)),
                    std::as_writable_bytes(batch[field::links]).begin());
  std::ranges::copy(negatives_, batch[field::negatives].begin());
}

}  // namespace drover::data
