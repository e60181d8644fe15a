#include "dist-runtime/trainer/hot_rows.hpp"

#include <cstdio>

#include "dist-runtime/sampling/hot_nodes.hpp"

namespace drover {

void load_hot_rows(const Member& member, const HostData& data, GraphAccess graph, Gpu& gpu,
                   Learner& learner, HotSet hot, Progress progress) {
  const TrainSpec& train = member.job.train;
  const uint64_t width = data.manifest.feature_width();
  const uint64_t row_bytes = width * learner.hot_element_bytes();
  // The other half is for activations, batches on their way, and evaluation.
  const uint64_t budget = train.gpu_cache_bytes.value_or(gpu.free_memory() / 2);
  const auto examples = make_examples(member, data.manifest, graph);
  const auto seeds =
      examples->likely_seeds(make_schedule(member, *examples).share(member.self.number));
  const std::vector<NodeId> nodes =
      choose_hot_nodes(graph, train, seeds, budget / row_bytes, progress);

  learner.reserve_hot_rows(std::ssize(nodes), static_cast<int64_t>(width));
  fetch_features(graph, nodes, train, [&](std::span<float> rows) {
    learner.add_hot_rows(rows);
    progress.beat();
  });
  hot.assign(nodes);
  if (member.self.number > 0) return;
  std::fputs(strf("the GPU holds the features of {} of {} nodes ({})\n", format_count(nodes.size()),
                  format_count(data.manifest.nodes()), format_size(nodes.size() * row_bytes))
                 .c_str(),
             stderr);
}

}  // namespace drover
