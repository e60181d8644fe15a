#include "dist-runtime/train/hot_rows.hpp"

#include <cstdio>

#include "budget/working_set.hpp"
#include "dist-runtime/data/sampling/hot_nodes.hpp"
#include "dist-runtime/train/cuda/gpu.hpp"

namespace drover::train {
namespace {

uint64_t row_width(const Rank& rank, const data::BatchSpec& batches) {
  const graph::Shard& shard = rank.graph.shard;
  const std::vector<catalog::FeatureMap>& maps = batches.inputs.features;
  const bool chosen =
      batches.column == graph::features_column && !maps.empty() && !maps[0].order.empty();
  return chosen ? maps[0].order.size() : shard.column(shard.find(batches.column)).width;
}

}  // namespace

HotRows::HotRows(const Rank& rank, const data::BatchSpec& batches,
                 std::span<const graph::NodeId> nodes)
    : learner_(rank.learner), set_(data::HotSet::bytes(rank.data.manifest.nodes())) {
  data::HotSet(set_).assign(nodes);
  const uint64_t width = row_width(rank, batches);
  learner_.push_hot_rows(std::ssize(nodes), static_cast<int64_t>(width));
  if (nodes.empty()) return;

  const uint64_t bytes = (width + 2) * sizeof(float);  // With the node's id and its offset.
  const uint64_t most = std::min(nodes.size(), 4 * mib / bytes + 1);
  const std::vector<graph::Share> runs = data::runs_to_load(nodes, most, rank.graph.shard.nodes());
  const auto stream = rank.session.open_stream(
      {.listed = data::ListedSeeds(),
       .batch = {.fanout = {0},
                 .payload = data::Payload::rows,
                 .column = batches.column,
                 .normalize = batches.normalize,
                 .inputs = batches.inputs}},
      budget::listed_ring_bytes(rank.data.manifest, most * bytes,
                                std::min<size_t>(runs.size(), rank.session.producers() + 2)),
      {.runs = runs, .nodes = nodes});
  stream->copy_to(*rank.gpu);
  for (const graph::Share run : runs) {
    learner_.set_hot_rows(static_cast<int64_t>(run.first), stream->next()[data::field::features]);
    stream->done();
    rank.progress.beat();
  }
}

uint64_t HotRows::capacity(const Rank& rank, const data::BatchSpec& batches) {
  // The other half is for activations, and batches on their way.
  const uint64_t spare = rank.gpu->free_memory() / 2;
  uint64_t bytes = rank.train().gpu_cache_bytes.value_or(spare);
  if (rank.learner.has_hot_rows()) bytes = std::min(bytes, spare);
  return bytes / (row_width(rank, batches) * rank.learner.hot_element_bytes());
}

std::vector<graph::NodeId> choose_training_nodes(const Rank& rank, const data::BatchSpec& batches) {
  const catalog::TrainSpec& train = rank.train();
  const graph::Manifest& graph = rank.data.manifest;
  const auto examples =
      make_examples(rank.graph, graph, rank.info.job.hosts, data::training_seeds(train, graph));
  const data::Schedule schedule(examples->count(), rank.info.ranks(), train.batch_size);
  const double steps = static_cast<double>(schedule.steps_per_epoch()) * train.epochs;
  const budget::PartSums sums(graph);
  const budget::BatchPlan plan = budget::BatchPlan::of_step(train, graph, sums, rank.info.ranks());
  // Loading a row costs as much as one use of it would. Where the uses outnumber the nodes, loading
  // them all is quicker than finding out which few will not be used.
  const bool ample = steps * budget::likely_batch(train, graph, sums, plan).layers[0].sources >
                     4 * static_cast<double>(graph.nodes());
  std::vector<graph::NodeId> nodes = choose_hot_nodes(
      rank.graph, graph, train, examples->likely_seeds(schedule.share(rank.number())),
      {.capacity = HotRows::capacity(rank, batches),
       .least_chance = ample ? 0 : static_cast<float>(0.5 / steps)},
      rank.progress);
  if (rank.number() > 0) return nodes;
  const uint64_t bytes = nodes.size() * row_width(rank, batches) * rank.learner.hot_element_bytes();
  std::fputs(strf("the GPU holds the features of {} of {} nodes ({})\n", format_count(nodes.size()),
                  format_count(graph.nodes()), format_size(bytes))
                 .c_str(),
             stderr);
  return nodes;
}

}  // namespace drover::train
