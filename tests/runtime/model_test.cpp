#include "drover/model.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/log_sigmoid.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include "catalog/models.hpp"
#include "dist-runtime/train/tasks/classification/heads.hpp"
#include "dist-runtime/train/tasks/link_prediction/head.hpp"
#include "dist-runtime/train/tasks/regression/head.hpp"

#undef CHECK  // LibTorch has one too.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "dist-runtime/data/sampling/batch_builder.hpp"
#include "dist-runtime/data/sampling/hot_nodes.hpp"
#include "dist-runtime/data/sampling/relation_shares.hpp"
#include "dist-runtime/train/models/builtin.hpp"
#include "drover/operators.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/runtime/dense_reference.hpp"

namespace drover::testing {
namespace {

using namespace catalog;
using namespace client;
using namespace data;
using namespace graph;
using namespace train;

constexpr int64_t nodes = 300;
constexpr int64_t features = 19;
constexpr int layers = 3;

class SharedStore final : public KeyValueStore {
 public:
  void set(const std::string& key, const std::string& value) override {
    const std::scoped_lock lock(mutex_);
    values_[key] = value;
    changed_.notify_all();
  }
  std::string get(const std::string& key) override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return values_.contains(key); });
    return values_[key];
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::string> values_;
};

ServedGraph sparse_graph() {
  return {2,
          {"--nodes", std::to_string(nodes), "--degree", "4", "--communities", "4", "--features",
           std::to_string(features)}};
}

LearnerSpec spec_for(const ServedGraph& graph, int depth = layers) {
  const Manifest& manifest = graph.manifest;
  LearnerSpec spec{.model = {.layers = depth,
                             .inputs = manifest.has_node_types() ? 39 : features,
                             .hidden = 39,
                             .outputs = 4,
                             .relations = static_cast<int64_t>(manifest.relations()),
                             .seed = 3},
                   .train = {.lr = 0.1},
                   .projects = manifest.has_node_types(),
                   .bucket_bytes = 1024};
  for (size_t type = 0; type < manifest.node_types.size(); ++type)
    spec.features.push_back(static_cast<int64_t>(manifest.feature_width(type)));
  return spec;
}

/// A learner with no other ranks.
struct Alone {
  Alone(const TrainSpec& shape, const LearnerSpec& spec)
      : learner(std::bind_front(make_builtin, shape), head, spec, group) {}

  at::Tensor infer(const Batch& batch) {
    const auto out = learner.infer(0, batch);
    return at::tensor(at::ArrayRef(out.data(), out.size())).view({-1, 4});
  }

  SharedStore key_values;
  UnreadPage unread;
  Group group{key_values, 0, 1, "127.0.0.1", unread.progress};
  ClassHead head;
  Learner learner;
};

Batch build(ServedGraph& graph, const BatchSpec& batch_spec, std::span<const NodeId> seeds,
            size_t global_seeds, Buffer<std::byte>& memory, uint64_t seed = 5,
            std::optional<HotSet> hot = {}) {
  BatchBuilder builder(graph.from(0), batch_spec, hot);
  BatchLayout layout = builder.sample(seeds, Key(seed, Purpose::sampling));
  layout.header.global_examples = global_seeds;
  memory.resize(layout.bytes());
  Batch batch = Batch::create(layout, memory);
  builder.fill(batch);
  return batch;
}

using Gradient = std::map<std::string, at::Tensor>;

/// The summed gradient of ranks that each take one share of the seeds, through real all-reduces.
Gradient distributed_gradient(ServedGraph& graph, const BatchSpec& batch_spec,
                              const std::vector<std::span<const NodeId>>& shares,
                              std::span<float> hot_rows = {}, const TrainSpec& shape = {},
                              std::optional<HotSet> hot = {}) {
  size_t total = 0;
  for (const auto share : shares) total += share.size();
  std::vector<Buffer<std::byte>> memory(shares.size());
  SharedStore key_values;
  std::vector<NamedArray> moments;
  {
    std::vector<std::jthread> ranks;
    ranks.reserve(shares.size());
    for (size_t rank = 0; rank < shares.size(); ++rank) {
      ranks.emplace_back(
          [&, rank, batch = build(graph, batch_spec, shares[rank], total, memory[rank], 5, hot)] {
            UnreadPage unread;
            Group group(key_values, static_cast<int>(rank), static_cast<int>(shares.size()),
                        "127.0.0.1", unread.progress);
            ClassHead head;
            Learner learner(std::bind_front(make_builtin, shape), head, spec_for(graph), group);
            learner.push_hot_rows(std::ssize(hot_rows) / features, features);
            learner.set_hot_rows(0, hot_rows);
            learner.compute_gradient(batch, Key());
            learner.update();
            if (rank + 1 == shares.size()) moments = learner.moments();
          });
    }
  }
  Gradient gradient;
  for (const auto& [name, sizes, values] : moments) {
    // After one step, Adam's first moment is a tenth of the gradient.
    if (name.starts_with("first.")) gradient[name.substr(6)] = at::tensor(values).view(sizes) * 10;
  }
  return gradient;
}

bool agree(const at::Tensor& ours, const at::Tensor& reference, double error = 1e-4) {
  return (ours - reference).abs().max().item<double>() <
         error * reference.abs().max().item<double>();
}

void check_agree(const Gradient& ours, const Gradient& reference) {
  CHECK(ours.size() == reference.size());
  for (const auto& [name, values] : reference) {
    CAPTURE(name);
    CHECK(agree(ours.at(name), values));
  }
}

std::vector<NodeId> nodes_from(uint32_t first, uint32_t count) {
  std::vector<NodeId> run(count);
  for (uint32_t at = 0; at < count; ++at) run[at] = NodeId{first + at};
  return run;
}

void check_against_reference(ServedGraph& graph, const TrainSpec& shape, BatchSpec batch_spec) {
  const size_t target = graph.manifest.node_types.size() - 1;
  std::vector<NodeId> seeds;
  std::vector<int64_t> rows;
  for (uint32_t number = 40; number < 200; ++number) {
    rows.push_back(index(seeds.emplace_back(graph.book.nth_of(target, number))));
  }
  LearnerSpec spec = spec_for(graph);
  spec.threads = 2;
  Alone alone(shape, spec);
  const BatchNeeds needs = alone.learner.needs(0);
  batch_spec.fanout.assign(layers, -1);
  if (batch_spec.payload == Payload::aggregated) batch_spec.payload = needs.payload;
  batch_spec.degrees = needs.degrees;
  batch_spec.relations = needs.relations;
  batch_spec.labelled_type = target;
  Buffer<std::byte> memory;
  const Batch batch = build(graph, batch_spec, seeds, seeds.size(), memory);

  const DenseReference reference(graph, shape, spec.model, alone.learner.weights(),
                                 batch_spec.normalize);
  const at::Tensor expected = reference.out.index_select(0, at::tensor(rows));
  CHECK(agree(alone.infer(batch), expected));
  at::cross_entropy_loss(
      expected, at::tensor(at::ArrayRef(batch[field::classes].data(), seeds.size())).to(at::kLong))
      .backward();
  Gradient gradient;
  for (const auto& [name, values] : reference.parameters) gradient[name] = values.grad();
  check_agree(distributed_gradient(graph, batch_spec, {seeds}, {}, shape), gradient);
}

TEST_CASE("SAGE's outputs and gradients match a plain dense reference, with either payload") {
  ServedGraph graph = sparse_graph();
  check_against_reference(graph, {}, {.normalize = true});
  check_against_reference(graph, {}, {.payload = Payload::rows, .normalize = true});
}

TEST_CASE("Each model's outputs and gradients match a dense reference, also with two node types") {
  const bool typed = GENERATE(false, true);
  ServedGraph graph =
      typed ? ServedGraph([](const TemporaryDirectory& files) { return make_shop(files, 2); })
            : sparse_graph();
  for (const ModelKind& kind : model_kinds()) {
    if (!kind.is_selectable()) continue;
    const std::string model(kind.name);
    for (const bool options : {false, true}) {
      CAPTURE(typed, model, options);
      check_against_reference(graph,
                              {.model = model,
                               .heads = 3,
                               .bases = options ? 3 : 8,
                               .residual = options,
                               .layer_norm = options},
                              {});
    }
  }
}

/// One node type, and two relations with their inverses.
std::string make_directed(const TemporaryDirectory& files) {
  for (const char* seed : {"1", "2"}) {
    must_run({built("drover"), "generate", "--nodes", std::to_string(nodes), "--degree", "8",
              "--communities", "4", "--features", std::to_string(features), "--seed", seed, "--npy",
              "--out", files.path(seed)});
  }
  const std::string description = files.write("graph.toml", R"(
      nodes.paper = { features = '1/raw/node-feat.npy', labels = '1/raw/node-label.csv' }
      edges = [{ source = 'paper', relation = 'cites', target = 'paper', file = '1/raw/edge.npy' },
               { source = 'paper', relation = 'quotes', target = 'paper', file = '2/raw/edge.npy' }])");
  return partition(files, 2, {description, "--split-ratios", "0.5,0.25,0.25"});
}

TEST_CASE(
    "Sums that samplers and servers take give what the layers give from rows, also beside "
    "embeddings") {
  ServedGraph graph(make_directed);
  REQUIRE(graph.manifest.relations() == 4);
  const auto seeds = nodes_from(100, 100);
  for (const char* model : {"sage", "gcn", "rgcn"}) {
    for (const int embedding : {0, 5}) {
      LearnerSpec spec = spec_for(graph, 2);
      spec.train.embedding_dim = embedding;
      spec.model.inputs += embedding;
      Alone alone({.model = model, .residual = true}, spec);
      const BatchNeeds needs = alone.learner.needs(0);
      REQUIRE(needs.payload == Payload::aggregated);
      const auto outcome = [&](Payload payload, int weighting_fanout) {
        const bool summed = payload == Payload::aggregated;
        BatchBuilder builder(graph.from(0), {.fanout = {9, 3},
                                             .payload = payload,
                                             .degrees = needs.degrees,
                                             .relations = needs.relations,
                                             .input_block = summed && needs.input_block,
                                             .weighting_fanout = weighting_fanout,
                                             .labelled_type = 0});
        const std::array left_out{ExcludedEdge{0, graph.whole.neighbours(seeds[0])[0]}};
        BatchLayout layout = builder.sample({.nodes = seeds, .left_out = left_out}, Key());
        layout.header.global_examples = 1;
        Buffer<std::byte> memory(layout.bytes());
        const Batch batch = Batch::create(layout, memory);
        builder.fill(batch);
        std::vector<float> rows(batch.input_count() * embedding);
        for (size_t at = 0; at < rows.size(); ++at)
          rows[at] = static_cast<float>(Key().at(at).unit());
        const auto out = alone.learner.infer(0, batch, rows);
        std::vector<float> all(out.begin(), out.end());
        alone.learner.compute_gradient(batch, Key(), rows);
        std::ranges::copy(alone.learner.embedding_gradient(), std::back_inserter(all));
        return at::tensor(all);
      };
      CAPTURE(model, embedding);
      for (const int fanout : {-1, 2})
        CHECK(agree(outcome(Payload::aggregated, fanout), outcome(Payload::rows, fanout), 1e-5));
    }
  }
}

TEST_CASE("Each model of the catalogue is built, and needs what its row says") {
  for (const ModelKind& kind : model_kinds()) {
    if (kind.is_user_code) continue;
    CAPTURE(kind.name);
    const TrainSpec train{.model = std::string(kind.name)};
    for (const int64_t relations : {1, 20}) {
      const Model::Needs needs =
          make_builtin(
              train, {.layers = 1, .inputs = 4, .hidden = 4, .outputs = 4, .relations = relations})
              ->needs();
      CHECK(needs.means_only == (kind.sums(train, relations) > 0));
      CHECK(needs.relations == kind.uses_relations);
    }
  }
}

TEST_CASE("R-GCN's weights for evaluation give the mean of what it sees under sampling") {
  ServedGraph graph([](const TemporaryDirectory& files) { return make_shop(files, 2); });
  Alone alone({.model = "rgcn"}, spec_for(graph, 1));
  const std::vector<NodeId> seeds = nodes_from(0, 200);
  BatchSpec batch_spec{.fanout = {-1}, .payload = Payload::by_type, .relations = true};
  Buffer<std::byte> memory;
  const Batch all = build(graph, batch_spec, seeds, 1, memory);
  const at::Tensor unweighted = alone.infer(all);
  weight_relations(all.blocks()[0], 2);
  const at::Tensor weighted = alone.infer(all);
  batch_spec.fanout = {2};
  constexpr int trials = 1000;
  at::Tensor mean = at::zeros_like(weighted);
  for (uint64_t seed = 0; seed < trials; ++seed)
    mean += alone.infer(build(graph, batch_spec, seeds, 1, memory, seed)) / trials;
  CHECK(agree(weighted, mean, 0.06));
  CHECK_FALSE(agree(unweighted, mean, 0.2));
}

TEST_CASE("GCN's layer is unbiased under sampling") {
  ServedGraph graph{2,
                    {"--nodes", "300", "--degree", "12", "--communities", "4", "--features", "19"}};
  Alone alone({.model = "gcn"}, spec_for(graph, 1));
  const auto seeds = nodes_from(140, 20);
  const auto out = [&](int fanout, uint64_t seed) {
    Buffer<std::byte> memory;
    return alone.infer(build(graph, {.fanout = {fanout}, .payload = Payload::rows, .degrees = true},
                             seeds, 1, memory, seed));
  };
  constexpr int draws = 2000;
  at::Tensor sum = out(3, 0);
  CHECK_FALSE(agree(sum, out(-1, 0), 0.3));
  for (int draw = 1; draw < draws; ++draw) sum += out(3, draw);
  CHECK(agree(sum / draws, out(-1, 0), 0.06));
}

TEST_CASE("The gradient over several ranks equals one process's on the same global batch") {
  ServedGraph graph = sparse_graph();
  const auto all = nodes_from(50, 200);
  const std::span seeds(all);
  const BatchSpec batch_spec{.fanout = {2, 3, 2}, .labelled_type = 0};
  check_agree(
      distributed_gradient(graph, batch_spec,
                           {seeds.first(150), seeds.subspan(150, 1), seeds.subspan(151), {}}),
      distributed_gradient(graph, batch_spec, {seeds}));
}

TEST_CASE("The losses of labels, values and links are those of their formulas") {
  const at::Tensor out =
      at::tensor({0.5F, -1.0F, 2.0F, 0.25F, -0.5F, 1.5F, 1.0F, 1.0F}).view({4, 2});
  const at::Tensor given = at::tensor({1.0F, 0.0F, 0.0F, NAN}).view({2, 2});
  const BatchLoss labels = label_loss(out.slice(0, 0, 2), given);
  CHECK(agree(labels.loss, -at::log_sigmoid(at::tensor({0.5, 1.0, -2.0, -2.0})).sum() / 2));
  CHECK(labels.score.item<float>() == 1);
  // The values become 0, -0.5 and -0.5.
  const BatchLoss values =
      value_loss(out.slice(0, 0, 2), given,
                 {.mean = at::tensor({1.0F, 1.0F}), .deviation = at::tensor({2.0F, 2.0F})});
  CHECK(values.loss.item<float>() == (0.25 + 0.25) / 2 + 6.25);
  CHECK(values.score.item<float>() == 4 * values.loss.item<float>());

  const at::Tensor decoder = at::tensor({1.0F, 2.0F, -1.0F, 0.5F}).view({2, 2});
  const auto loss = [&](int source, int relation, const std::vector<int>& targets) {
    return -out.index_select(0, at::tensor(targets))
                .mv(out[source] * decoder[relation])
                .log_softmax(0)[0];
  };
  const at::Tensor edges = at::tensor({0, 1, 1, 0, 3, 2, 0, 1}).view({2, 4});
  for (const bool shared : {true, false}) {
    const TaskSpec task{.negatives = 2, .shared_negatives = shared};
    CHECK(agree(link_loss(task, out, edges, at::tensor({2, 3, 2, 0}), decoder).loss,
                loss(0, 1, {1, 2, 3}) + loss(3, 0, {2, 0})));
  }
}

TEST_CASE("Ranking leaves out known edges, counts ties apart, and lets a NaN lose") {
  const at::Tensor candidates = at::tensor({3.0F, 2.0F, 2.0F, 1.0F, 5.0F}).view({5, 1});
  const at::Tensor queries = at::tensor({1.0F, 0.0F, NAN}).view({3, 1});
  const at::Tensor counts =
      count_candidates(queries, at::zeros({3, 1}) + 2, candidates, at::tensor({1L, 4L, 6L}));
  CHECK(counts.equal(at::tensor({1L, 0L, 5L, 1L, 4L, 0L}).view({2, 3})));
}

TEST_CASE("The gradient is the same however many rows are hot, and the likeliest rows are chosen") {
  ServedGraph graph = sparse_graph();
  const auto seeds = nodes_from(10, 12);
  const TrainSpec train{.fanout = {2, 2, 2}, .batch_size = 2};
  for (const Payload payload : {Payload::aggregated, Payload::rows}) {
    const BatchSpec batch_spec{
        .fanout = train.fanout, .payload = payload, .normalize = true, .labelled_type = 0};
    const auto plain = distributed_gradient(graph, batch_spec, {seeds});
    std::map<uint64_t, int64_t> cold_rows;
    for (const uint64_t capacity : {0, 75, 1000}) {
      const auto hot = choose_hot_nodes(graph.from(0), graph.manifest, train, seeds, {capacity},
                                        graph.unread.progress);
      REQUIRE(hot.size() == std::min<uint64_t>(capacity, nodes));
      std::vector<std::byte> shared(HotSet::bytes(nodes));
      HotSet hot_set(shared);
      hot_set.assign(hot);
      Buffer<std::byte> loaded;
      const std::span<float> rows =
          build(graph, {.fanout = {0}, .payload = Payload::rows, .normalize = true}, hot, 0,
                loaded)[field::features];

      check_agree(distributed_gradient(graph, batch_spec, {seeds}, rows, {}, hot_set), plain);
      Buffer<std::byte> memory;
      cold_rows[capacity] = build(graph, batch_spec, seeds, seeds.size(), memory, 5, hot_set)
                                .shape(field::cold_features)[0];
    }
    // A quarter of the nodes, taken at random, would leave three quarters of the rows cold.
    CHECK(cold_rows[75] < cold_rows[0] / 2);
    CHECK(cold_rows[1000] == 0);
  }
}

TEST_CASE("A GPU takes no row that its batches cannot reach, and for a layer the most used ones") {
  ServedGraph graph = sparse_graph();
  const auto seeds = nodes_from(10, 2);
  const auto hot =
      choose_hot_nodes(graph.from(0), graph.manifest, {.fanout = {-1}}, seeds,
                       {.capacity = 1000, .least_chance = 1e-3}, graph.unread.progress);
  Buffer<std::byte> memory;
  const auto reached =
      build(graph, {.fanout = {-1}, .payload = Payload::rows}, seeds, 2, memory)[field::input_ids];
  CHECK(std::ranges::is_permutation(hot, reached));

  RowUses uses(10);
  for (const uint32_t node : {7, 2, 7, 5, 9, 9}) uses.add(node);
  for (int use = 0; use < 256; ++use) uses.add(4);
  CHECK(uses.used() == 5);
  CHECK((uses.most_used(4) == std::vector{NodeId{2}, NodeId{4}, NodeId{7}, NodeId{9}}));
  CHECK(uses.most_used(100).size() == 5);
}

TEST_CASE("Dropout's backward pass uses its forward mask and scale") {
  const at::Tensor input = (at::zeros({1000}) + 1).requires_grad_();
  const at::Tensor out = relu_dropout(input * 1, 0.5, 1);
  out.sum().backward();
  CHECK(agree(input.grad(), out));
}

}  // namespace
}  // namespace drover::testing
