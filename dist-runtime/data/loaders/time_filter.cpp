#include "dist-runtime/data/loaders/time_filter.hpp"

namespace drover::data {
namespace {

std::vector<uint32_t> with_column(std::vector<uint32_t> columns, std::optional<uint32_t> more) {
  if (more) columns.push_back(*more);
  return columns;
}

}  // namespace

TimeFilter::TimeFilter(GraphAccess graph, uint32_t relation, std::vector<uint32_t> columns,
                       std::optional<uint32_t> edge_times,
                       std::optional<graph::ColumnId> source_times)
    : graph_(graph),
      has_edge_times_(edge_times.has_value()),
      source_times_(source_times),
      sampler_(graph, graph.manifest(), relation, with_column(std::move(columns), edge_times)),
      fetcher_(graph) {}

void TimeFilter::read_times(PickedEdges& all) {
  times_.assign(all.sources.size(), graph::timeless);
  if (has_edge_times_) {
    std::ranges::copy(graph::view_as<graph::Time>(all.columns.back()), times_.begin());
    all.columns.pop_back();
  }
  if (!source_times_) return;
  fetcher_.start(*source_times_, all.sources);
  graph_.servers.wait();
  for (size_t edge = 0; edge < times_.size(); ++edge)
    times_[edge] =
        std::max(times_[edge], *reinterpret_cast<const graph::Time*>(fetcher_.rows()[edge]));
}

void TimeFilter::choose(const EdgeSampler::Hop& hop, size_t node, const PickedEdges& all,
                        std::vector<uint32_t>& early) {
  if (hop.fanout < 0 || early.empty()) return;
  const size_t count = std::min<size_t>(early.size(), hop.fanout);
  const Key key = hop.key.at(index(hop.nodes[node])).at(static_cast<uint64_t>(hop.times[node]));
  if (hop.last) {
    std::ranges::sort(early, {},
                      [&](uint32_t edge) { return std::pair(times_[edge], all.ids[edge]); });
    early.erase(early.begin(), early.end() - static_cast<ptrdiff_t>(count));
  }
  if (hop.replace) {
    std::vector<uint32_t> picks(hop.fanout);
    for (size_t at = 0; at < picks.size(); ++at) picks[at] = early[key.at(at).below(early.size())];
    early = std::move(picks);
  } else if (count < early.size()) {
    shuffle(std::span(early), key);
    early.resize(count);
  }
}

PickedEdges TimeFilter::sample(const EdgeSampler::Hop& hop) {
  sampler_.start({.nodes = hop.nodes, .fanout = -1});
  graph_.servers.wait();
  PickedEdges all = sampler_.finish();
  read_times(all);
  counts_.clear();
  sources_.clear();
  ids_.clear();
  rows_.assign(all.columns.size(), {});
  std::vector<uint32_t> early;
  for (uint32_t node = 0, next = 0; node < hop.nodes.size(); ++node) {
    early.clear();
    for (const uint32_t end = next + all.counts[node]; next < end; ++next) {
      if (times_[next] < hop.times[node]) early.push_back(next);
    }
    choose(hop, node, all, early);
    counts_.push_back(static_cast<uint32_t>(early.size()));
    for (const uint32_t edge : early) {
      sources_.push_back(all.sources[edge]);
      ids_.push_back(all.ids[edge]);
      for (size_t column = 0; column < rows_.size(); ++column) {
        const size_t bytes = sampler_.row_bytes()[column];
        std::ranges::copy(all.columns[column].subspan(edge * bytes, bytes),
                          std::back_inserter(rows_[column]));
      }
    }
  }
  PickedEdges picked;
  picked.counts = counts_;
  picked.sources = sources_;
  picked.ids = ids_;
  picked.columns.assign(rows_.begin(), rows_.end());
  return picked;
}

}  // namespace drover::data
