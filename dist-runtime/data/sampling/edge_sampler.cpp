#include "dist-runtime/data/sampling/edge_sampler.hpp"

#include "dist-runtime/data/sampling/call_sizes.hpp"

namespace drover::data {
namespace {

template <class Element>
void move_some(std::span<const Element>& from, size_t count, Buffer<Element>& to) {
  to.resize(to.size() + count);
  std::copy_n(from.begin(), count, to.end() - static_cast<ptrdiff_t>(count));
  from = from.subspan(count);
}

bool cache_serves(const Cache* cache, const graph::Manifest& manifest,
                  std::span<const uint32_t> columns, uint32_t weights) {
  const auto is_stored = [&](uint32_t column) {
    return column != edge_field::relation && column != edge_field::time;
  };
  const bool reads_columns =
      manifest.has_edge_columns() &&
      (weights != edge_field::none || std::ranges::any_of(columns, is_stored));
  return cache != nullptr && cache->has_stored_edges() &&
         (cache->layout().edge_columns || !reads_columns);
}

}  // namespace

EdgeSampler::EdgeSampler(GraphAccess graph, const graph::Manifest& manifest, uint32_t relation,
                         std::vector<uint32_t> columns, uint32_t weights)
    : graph_(graph),
      relation_(relation),
      weights_(weights),
      columns_(std::move(columns)),
      row_bytes_(edge_row_bytes(manifest, relation, columns_)),
      is_cached_(cache_serves(graph.cache, manifest, columns_, weights)),
      picker_(manifest, graph.shard, is_cached_ ? graph.cache : nullptr),
      lanes_(graph.book.hosts()),
      rows_(columns_.size()) {}

void EdgeSampler::deal(const Hop& hop) {
  for (Lane& lane : lanes_) {
    lane.nodes.clear();
    lane.times.clear();
    lane.left_out.clear();
  }
  host_of_.resize(hop.nodes.size());
  std::span<const ExcludedEdge> left_out = hop.left_out;
  for (size_t at = 0; at < hop.nodes.size(); ++at) {
    host_of_[at] = static_cast<uint32_t>(graph_.book.host_of(hop.nodes[at]));
    Lane& lane = lanes_[host_of_[at]];
    for (; !left_out.empty() && std::cmp_equal(left_out[0].place, at);
         left_out = left_out.subspan(1))
      lane.left_out.push_back({static_cast<graph::LocalId>(lane.nodes.size()), left_out[0].source});
    lane.nodes.push_back(hop.nodes[at]);
    if (!hop.times.empty()) lane.times.push_back(hop.times[at]);
  }
}

void EdgeSampler::ask(size_t host, const EdgeOptions& options) {
  Lane& lane = lanes_[host];
  lane.sizes.clear();
  std::span<const ExcludedEdge> rest = lane.left_out;
  std::vector<ExcludedEdge> left_out;
  for (size_t first = 0, end = 0; first < lane.nodes.size(); first = end) {
    end = take_call(first, lane.nodes.size(), rest, left_out);
    lane.sizes.push_back(end - first);
    lane.replies.resize(std::max(lane.replies.size(), lane.sizes.size()));
    const std::span<const graph::Time> times = lane.times;
    graph_.servers.start(
        host,
        SampleEdges{options, columns_, std::span(lane.nodes).subspan(first, end - first),
                    times.empty() ? times : times.subspan(first, end - first), left_out},
        &lane.replies[lane.sizes.size() - 1]);
  }
}

void EdgeSampler::start(const Hop& hop) {
  const EdgeOptions options{.key = hop.key,
                            .fanout = hop.fanout,
                            .relation = relation_,
                            .weights = hop.by_weight ? weights_ : edge_field::none,
                            .replace = hop.replace,
                            .last = hop.last};
  SampleEdges near{options, columns_, hop.nodes, hop.times, hop.left_out};
  Lane& own = lanes_[graph_.host];
  host_of_.clear();
  if (!is_cached_ && lanes_.size() > 1) {
    deal(hop);
    for (size_t host = 0; host < lanes_.size(); ++host) {
      if (host != graph_.host) ask(host, options);
    }
    near = {options, columns_, own.nodes, own.times, own.left_out};
  }
  own.sizes = {near.nodes.size()};
  own.replies.resize(1);
  picker_.pick(near, SIZE_MAX, own.replies[0]);
}

PickedEdges EdgeSampler::finish() {
  const Lane& own = lanes_[graph_.host];
  return own.sizes[0] >= host_of_.size() ? PickedEdges(own.replies[0], own.sizes[0], row_bytes_)
                                         : merge();
}

PickedEdges EdgeSampler::merge() {
  struct Cursor {
    PickedEdges rest;
    size_t replies = 0;
  };
  std::vector<Cursor> cursors(lanes_.size());
  counts_.clear();
  degrees_.clear();
  sources_.clear();
  ids_.clear();
  for (Buffer<std::byte>& rows : rows_) rows.clear();
  for (const uint32_t host : host_of_) {
    auto& [rest, replies] = cursors[host];
    if (rest.counts.empty()) {
      rest = {lanes_[host].replies[replies], lanes_[host].sizes[replies], row_bytes_};
      ++replies;
    }
    const size_t count = rest.counts[0];
    move_some(rest.counts, 1, counts_);
    move_some(rest.degrees, 1, degrees_);
    move_some(rest.sources, count, sources_);
    move_some(rest.ids, count, ids_);
    for (size_t column = 0; column < rows_.size(); ++column)
      move_some(rest.columns[column], count * row_bytes_[column], rows_[column]);
  }
  PickedEdges all;
  all.counts = counts_;
  all.degrees = degrees_;
  all.sources = sources_;
  all.ids = ids_;
  all.columns.assign(rows_.begin(), rows_.end());
  return all;
}

}  // namespace drover::data
