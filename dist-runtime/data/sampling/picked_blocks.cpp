#include "dist-runtime/data/sampling/picked_blocks.hpp"

#include <cmath>

#include "dist-runtime/data/sampling/row_fetcher.hpp"

namespace drover::data {
namespace {

/// An edge's age on a logarithmic scale: a minute is about -1, a day 1 and a year 2.
float age_feature(graph::Time edge, graph::Time example, int64_t ticks_per_second) {
  if (edge == graph::timeless) return 0;
  const double ticks = static_cast<double>(static_cast<uint64_t>(example) - edge);
  return std::log1p(static_cast<float>(ticks / static_cast<double>(ticks_per_second))) / 4 - 2;
}

std::vector<uint32_t> fields_of(bool features) {
  if (!features) return {edge_field::relation};
  return {edge_field::relation, edge_field::time, edge_field::features};
}

}  // namespace

PickedBlocks::PickedBlocks(GraphAccess graph, const BatchSpec& spec, catalog::EdgeSampling how)
    : graph_(graph),
      fanout_(spec.fanout),
      how_(std::move(how)),
      keeps_input_times_(spec.degrees),
      has_features_(spec.edge_features),
      sampler_(graph, graph.manifest(), all_relations, fields_of(has_features_),
               how_.weighted ? edge_field::weight : edge_field::none) {}

PickedEdges PickedBlocks::pick(int fanout, Key key) {
  const bool is_timed = how_.by_time || how_.time != graph::end_of_time;
  sampler_.start({.nodes = ids_.nodes(),
                  .times = is_timed ? ids_.times() : std::span<const graph::Time>(),
                  .left_out = left_out_,
                  .key = key,
                  .fanout = fanout,
                  .last = how_.last});
  graph_.servers.wait();
  return sampler_.finish();
}

void PickedBlocks::write_features(const PickedEdges& picked, SampledBlock& block) const {
  const graph::Manifest& manifest = graph_.manifest();
  const auto times = graph::view_as<graph::Time>(picked.columns[1]);
  const auto features = graph::view_as<float>(picked.columns[2]);
  block.edge_features.assign(times.size() * how_.width, 0.0F);
  for (size_t target = 0; target + 1 < block.offsets.size(); ++target) {
    for (size_t edge = block.offsets[target]; std::cmp_less(edge, block.offsets[target + 1]);
         ++edge) {
      const size_t type = block.relations[edge] % manifest.edge_types.size();
      float* row = &block.edge_features[edge * how_.width];
      std::copy_n(features.data() + edge * (features.size() / times.size()),
                  manifest.edge_types[type].feature_width(), row + how_.slots[type]);
      if (!how_.by_time || !manifest.timeline) continue;
      row[how_.width - 1] =
          age_feature(times[edge], ids_.times()[target], manifest.timeline->ticks_per_second);
    }
  }
}

void PickedBlocks::sample(const Seeds& seeds, Key key, std::span<SampledBlock> blocks) {
  left_out_ = seeds.left_out;
  ids_.clear();
  for (size_t at = 0; at < seeds.nodes.size(); ++at)
    ids_.insert(seeds.nodes[at], seeds.times.empty() ? how_.time : seeds.times[at]);
  for (size_t layer = blocks.size(); layer-- > 0;) {
    SampledBlock& block = blocks[layer];
    const PickedEdges picked = pick(fanout_[layer], key.at(layer));
    const auto relations = graph::view_as<int32_t>(picked.columns[0]);
    block.relations.assign(relations.begin(), relations.end());
    block.offsets.assign(1, 0);
    block.sources.clear();
    // Of the first layer's sources only the rows are read, which are the same at any time.
    const bool keeps_times = layer > 0 || keeps_input_times_;
    for (size_t target = 0; target < picked.counts.size(); ++target) {
      const graph::Time time = keeps_times ? ids_.times()[target] : how_.time;
      for (const graph::NodeId source :
           picked.sources.subspan(block.sources.size(), picked.counts[target]))
        block.sources.push_back(ids_.insert(source, time));
      block.offsets.push_back(edge_offset(block.sources.size()));
    }
    if (has_features_) write_features(picked, block);
  }
}

void PickedBlocks::count_degrees(Buffer<float>& degrees) {
  const PickedEdges picked = pick(0, Key());
  degrees.assign(picked.degrees.begin(), picked.degrees.end());
}

void fetch_times(GraphAccess graph, std::span<const graph::NodeId> nodes,
                 std::vector<graph::Time>& times) {
  times.clear();
  if (nodes.empty()) return;
  const graph::NodeType& type = graph.manifest().node_types[graph.book.type_of(nodes[0])];
  RowFetcher fetcher(graph);
  fetcher.start(graph.shard.find(graph::ColumnSpec{.array = type.times}), nodes);
  graph.servers.wait();
  for (const float* row : fetcher.rows())
    times.push_back(*reinterpret_cast<const graph::Time*>(row));
}

}  // namespace drover::data
