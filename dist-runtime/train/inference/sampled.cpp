#include "dist-runtime/train/inference/sampled.hpp"

#include "catalog/tasks.hpp"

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

bool ExampleRunner::run_alone(const data::ExampleList& list, graph::Share all,
                              const Finish& finish) {
  data::ListedExamples examples(rank_.data.manifest, list);
  const size_t end = all.first + all.count;
  size_t most = chunk_.examples;
  for (graph::Share run{.first = all.first}; run.first < end;) {
    if (rank_.session.channel().stop_requested()) return false;
    run.count = std::min(most, end - run.first);
    const data::BatchLayout layout = examples.sample(builder_, run, key_);
    rank_.progress.beat();
    if (layout.bytes() > chunk_.batch_limit && run.count > 1) {
      most = run.count / 2;
      continue;
    }
    const data::Batch batch = memory_.build(builder_, layout);
    examples.fill(batch);
    finish(run, batch);
    run.first += run.count;
    if (2 * layout.bytes() < chunk_.batch_limit) most = std::min(2 * most, chunk_.examples);
  }
  return true;
}

bool ExampleRunner::run(const data::ExampleList& list, const Finish& finish) {
  if (list.size() <= chunk_.examples) return run_alone(list, {.count = list.size()}, finish);
  std::vector<graph::Share> runs;
  for (size_t first = 0; first < list.size(); first += chunk_.examples)
    runs.push_back({.first = first, .count = std::min(chunk_.examples, list.size() - first)});
  const auto stream = rank_.session.open_stream(
      {.listed = data::ListedSeeds{.seed = rank_.train().seed,
                                   .layer = std::nullopt,
                                   .edge_type = list.edge_type,
                                   .batch_limit = chunk_.batch_limit},
       .batch = builder_.spec(),
       .most_samplers = rank_.evaluation_samplers()},
      budget::listed_ring_bytes(rank_.data.manifest, chunk_.batch_limit,
                                std::min<size_t>(runs.size(), rank_.evaluation_samplers() + 1)),
      {.runs = runs, .nodes = list.nodes, .times = list.times, .features = list.features});
  for (const graph::Share run : runs) {
    if (rank_.session.channel().stop_requested()) return false;
    const data::Batch batch = stream->next();
    if (batch.has(data::field::input_ids)) {
      finish(run, batch);
    } else if (!run_alone(list, run, finish)) {
      return false;
    }
    stream->done();
    rank_.progress.beat();
  }
  return true;
}

bool ExampleRunner::run_nodes(std::span<const graph::NodeId> nodes,
                              std::span<const graph::Time> times, const Sink& sink) {
  const catalog::TrainSpec& train = rank_.train();
  std::vector<graph::Time> own;
  if (train.samples_by_time() && times.empty() && !catalog::task_kind(train.task).ranks_edges &&
      !rank_.data.manifest.node_types[train.task.target].times.empty()) {
    constexpr size_t at_once = 4096;
    std::vector<graph::Time> some;
    own.reserve(nodes.size());
    for (size_t first = 0; first < nodes.size(); first += at_once) {
      data::fetch_times(rank_.graph, nodes.subspan(first, std::min(at_once, nodes.size() - first)),
                        some);
      own.insert(own.end(), some.begin(), some.end());
      rank_.progress.beat();
    }
  } else if (times.empty() || !train.samples_by_time()) {
    own.assign(nodes.size(), train.edges ? train.edges->time : 0);
  }
  const data::ExampleList list{.nodes = nodes, .times = own.empty() ? times : own};
  data::ListedExamples examples(rank_.data.manifest, list);
  std::array<std::vector<float>, 2> copies;
  return run(list, [&](graph::Share some, const data::Batch& batch) {
    const auto [out, hidden] = infer(batch);
    const std::span<const graph::LocalId> places = examples.find_seeds(some);
    check_finite(rank_, "the model", examples.seeds(), out);
    sink(some, {.out = rows_at(out, examples.seeds().size(), places, copies[0]),
                .hidden = rows_at(hidden, examples.seeds().size(), places, copies[1])});
  });
}

bool ExampleRunner::run_edges(const data::EdgeRows& edges, const Sink& sink) {
  const data::ExampleList list{
      .nodes = graph::view_as<graph::NodeId>(std::as_bytes(std::span(edges.ends))),
      .times = edges.times,
      .features = edges.features,
      .edge_type = rank_.train().task.relation.value_or(0)};
  std::vector<graph::NodeId> sources;
  return run(list, [&](graph::Share some, const data::Batch& batch) {
    sources.clear();
    for (const auto& ends : std::span(edges.ends).subspan(some.first, some.count))
      sources.push_back(ends[0]);
    const Learner::Outputs outputs = infer(batch);
    check_finite(rank_, "an edge's decoder", sources, outputs.out);
    sink(some, {.out = outputs.out});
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
