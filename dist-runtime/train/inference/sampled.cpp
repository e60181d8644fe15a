#include "dist-runtime/train/inference/sampled.hpp"

#include "catalog/tasks.hpp"
#include "dist-runtime/data/sampling/edge_batch.hpp"

namespace drover::train {
namespace {

/// Copies the rows at `places`, of the `count` that `rows` has.
std::span<const float> rows_at(std::span<const float> rows, size_t count,
                               std::span<const graph::LocalId> places, std::vector<float>& copy) {
  const size_t width = rows.size() / count;
  copy.clear();
  for (const graph::LocalId place : places)
    std::ranges::copy(rows.subspan(place * width, width), std::back_inserter(copy));
  return copy;
}

}  // namespace

ExampleRunner::ExampleRunner(const Rank& rank)
    : rank_(rank),
      chunk_(rank.train(), rank.data.manifest, budget::PartSums(rank.data.manifest)),
      builder_(rank.graph, rank.batch_spec(rank.train().eval_fanout)),
      key_(rank.train().seed, Purpose::evaluation) {}

Learner::Outputs ExampleRunner::infer(const data::Batch& batch) const {
  return rank_.learner.infer_examples(
      batch, rank_.session.embeddings().pull(batch[data::field::input_ids]));
}

bool ExampleRunner::run_in_chunks(
    size_t count, const std::function<data::BatchLayout(graph::Share)>& sample,
    const std::function<void(graph::Share, const data::Batch&)>& finish) {
  size_t most = chunk_.examples;
  for (graph::Share run; run.first < count;) {
    if (rank_.session.channel().stop_requested()) return false;
    run.count = std::min(most, count - run.first);
    const data::BatchLayout layout = sample(run);
    rank_.progress.beat();
    if (layout.bytes() > chunk_.batch_limit && run.count > 1) {
      most = run.count / 2;
      continue;
    }
    finish(run, memory_.build(builder_, layout));
    run.first += run.count;
    if (2 * layout.bytes() < chunk_.batch_limit) most = std::min(2 * most, chunk_.examples);
  }
  return true;
}

bool ExampleRunner::run_nodes(std::span<const graph::NodeId> nodes,
                              std::span<const graph::Time> times, const Sink& sink) {
  const catalog::TrainSpec& train = rank_.train();
  const bool has_own_times = train.samples_by_time() && times.empty() &&
                             !catalog::task_kind(train.task).ranks_edges &&
                             !rank_.data.manifest.node_types[train.task.target].times.empty();
  data::TimedIdMap seeds;
  std::vector<graph::LocalId> places;
  std::vector<graph::Time> own;
  const auto sample = [&](graph::Share run) {
    const auto some = nodes.subspan(run.first, run.count);
    if (has_own_times) {
      data::fetch_times(rank_.graph, some, own);
    } else if (times.empty() || !train.samples_by_time()) {
      own.assign(some.size(), train.edges ? train.edges->time : 0);
    } else {
      own.assign(&times[run.first], &times[run.first] + run.count);
    }
    seeds.clear();
    places.clear();
    for (size_t at = 0; at < some.size(); ++at) places.push_back(seeds.insert(some[at], own[at]));
    return builder_.sample({.nodes = seeds.nodes(), .times = seeds.times()}, key_);
  };
  std::array<std::vector<float>, 2> copies;
  return run_in_chunks(nodes.size(), sample, [&](graph::Share run, const data::Batch& batch) {
    const auto [out, hidden] = infer(batch);
    check_finite(rank_, "the model", seeds.nodes(), out);
    sink(run, {.out = rows_at(out, seeds.nodes().size(), places, copies[0]),
               .hidden = rows_at(hidden, seeds.nodes().size(), places, copies[1])});
  });
}

bool ExampleRunner::run_edges(const data::EdgeRows& edges, const Sink& sink) {
  data::EdgeBatch examples(rank_.data.manifest, rank_.train().task.relation.value_or(0));
  std::vector<graph::NodeId> sources;
  const auto sample = [&](graph::Share run) {
    data::EdgeRows some;
    sources.clear();
    for (size_t at = run.first; at < run.first + run.count; ++at) {
      some.append(edges, at);
      sources.push_back(edges.ends[at][0]);
    }
    return examples.sample(builder_, std::move(some), key_);
  };
  return run_in_chunks(edges.size(), sample, [&](graph::Share run, const data::Batch& batch) {
    examples.fill(batch);
    const Learner::Outputs outputs = infer(batch);
    check_finite(rank_, "an edge's decoder", sources, outputs.out);
    sink(run, {.out = outputs.out});
  });
}

SampledInference::SampledInference(const Rank& rank, const WantedNodes& wanted) : rank_(rank) {
  const std::vector<graph::NodeId> all = wanted.on_host(rank);
  const graph::Share share = rank.share_on_host(all.size());
  const auto own = std::span(all).subspan(share.first, share.count);
  nodes_.assign(own.begin(), own.end());
}

bool SampledInference::run(const Sink& sink) {
  const catalog::TrainSpec& train = rank_.train();
  const bool keeps_hidden =
      train.predicts && !catalog::task_kind(train.task).ranks_edges && train.fanout.size() > 1;
  const auto take = [&](graph::Share run, Learner::Outputs outputs) {
    const auto nodes = std::span(nodes_).subspan(run.first, run.count);
    if (keeps_hidden)
      write_rows(rank_, budget::hidden_table(train.fanout.size() - 2), nodes, outputs.hidden);
    sink(nodes, outputs.out);
  };
  const bool finished = ExampleRunner(rank_).run_nodes(nodes_, {}, take);
  rank_.learner.release_memory();
  return rank_.all_say(finished);
}

}  // namespace drover::train
