#include "dist-runtime/train/hot_rows.hpp"

#include <cstdio>

#include "dist-runtime/data/sampling/hot_nodes.hpp"

namespace drover::train {

void load_hot_rows(const Rank& rank, Gpu& gpu, data::HotSet hot) {
  const data::GraphAccess graph = rank.session.uncached_graph();
  const catalog::TrainSpec& train = rank.info.job.train;
  const uint64_t width = rank.data.manifest.feature_width();
  const uint64_t row_bytes = width * rank.learner.hot_element_bytes();
  // The other half is for activations, batches on their way, and evaluation.
  const uint64_t budget = train.gpu_cache_bytes.value_or(gpu.free_memory() / 2);
  const auto examples = make_examples(graph, rank.data.manifest, rank.info.job.hosts,
                                      data::training_seeds(train, rank.data.manifest));
  const auto seeds = examples->likely_seeds(
      data::Schedule(examples->count(), rank.info.ranks(), train.batch_size).share(rank.number()));
  const std::vector<graph::NodeId> nodes =
      choose_hot_nodes(graph, rank.data.manifest, train, seeds, budget / row_bytes, rank.progress);

  rank.learner.reserve_hot_rows(std::ssize(nodes), static_cast<int64_t>(width));
  fetch_features(graph, nodes, train, [&](std::span<float> rows) {
    rank.learner.add_hot_rows(rows);
    rank.progress.beat();
  });
  hot.assign(nodes);
  if (rank.info.self.number > 0) return;
  std::fputs(strf("the GPU holds the features of {} of {} nodes ({})\n", format_count(nodes.size()),
                  format_count(rank.data.manifest.nodes()), format_size(nodes.size() * row_bytes))
                 .c_str(),
             stderr);
}

}  // namespace drover::train
