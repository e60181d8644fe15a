#include "dist-runtime/data/loaders/relation_sampler.hpp"

namespace drover::data {
namespace {

constexpr size_t nodes_per_call = 8192;

template <class Element>
void move_some(std::span<const Element>& from, size_t count, Buffer<Element>& to) {
  to.resize(to.size() + count);
  std::copy_n(from.begin(), count, to.end() - static_cast<ptrdiff_t>(count));
  from = from.subspan(count);
}

}  // namespace

RelationSampler::RelationSampler(GraphAccess graph, const graph::Manifest& manifest,
                                 size_t relation, std::vector<uint32_t> columns)
    : graph_(graph),
      relation_(static_cast<uint16_t>(relation)),
      columns_(std::move(columns)),
      row_bytes_(edge_row_bytes(manifest, relation, columns_)),
      is_cached_(graph.cache != nullptr && graph.cache->layout().structure && columns_.empty()),
      picker_(manifest, graph.shard, is_cached_ ? graph.cache : nullptr),
      lanes_(graph.book.hosts()),
      rows_(columns_.size()) {}

void RelationSampler::start(std::span<const graph::NodeId> nodes, Key key, int fanout,
                            bool replace) {
  for (Lane& lane : lanes_) lane.nodes.clear();
  host_of_.resize(nodes.size());
  if (is_cached_ || lanes_.size() == 1) {
    lanes_[graph_.host].nodes.assign(nodes.begin(), nodes.end());
  } else {
    for (size_t at = 0; at < nodes.size(); ++at) {
      host_of_[at] = static_cast<uint32_t>(graph_.book.host_of(nodes[at]));
      lanes_[host_of_[at]].nodes.push_back(nodes[at]);
    }
  }
  const EdgeOptions options{
      .key = key, .fanout = fanout, .relation = relation_, .replace = replace};
  for (size_t host = 0; host < lanes_.size(); ++host) {
    if (host == graph_.host) continue;
    std::span<const graph::NodeId> rest = lanes_[host].nodes;
    lanes_[host].replies.resize((rest.size() + nodes_per_call - 1) / nodes_per_call);
    for (Buffer<uint64_t>& reply : lanes_[host].replies) {
      const auto some = rest.first(std::min(rest.size(), nodes_per_call));
      graph_.servers.start(host, SampleEdges{options, columns_, some}, &reply);
      rest = rest.subspan(some.size());
    }
  }
  Lane& own = lanes_[graph_.host];
  own.replies.resize(1);
  picker_.pick({options, columns_, own.nodes}, SIZE_MAX, own.replies[0]);
}

PickedEdges RelationSampler::finish() {
  const Lane& own = lanes_[graph_.host];
  return own.nodes.size() == host_of_.size()
             ? PickedEdges(own.replies[0], own.nodes.size(), row_bytes_)
             : merge();
}

PickedEdges RelationSampler::merge() {
  struct Cursor {
    PickedEdges rest;
    size_t replies = 0;
  };
  std::vector<Cursor> cursors(lanes_.size());
  counts_.clear();
  sources_.clear();
  ids_.clear();
  for (Buffer<std::byte>& rows : rows_) rows.clear();
  for (const uint32_t host : host_of_) {
    auto& [rest, replies] = cursors[host];
    if (rest.counts.empty()) {
      const size_t left = lanes_[host].nodes.size() - replies * nodes_per_call;
      rest = {lanes_[host].replies[replies++],
              host == graph_.host ? left : std::min(left, nodes_per_call), row_bytes_};
    }
    const size_t count = rest.counts[0];
    move_some(rest.counts, 1, counts_);
    move_some(rest.sources, count, sources_);
    move_some(rest.ids, count, ids_);
    for (size_t column = 0; column < rows_.size(); ++column)
      move_some(rest.columns[column], count * row_bytes_[column], rows_[column]);
  }
  PickedEdges all;
  all.counts = counts_;
  all.sources = sources_;
  all.ids = ids_;
  all.columns.assign(rows_.begin(), rows_.end());
  return all;
}

}  // namespace drover::data
