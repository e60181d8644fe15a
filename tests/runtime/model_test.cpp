#include "dist-runtime/models/model.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>

#include <condition_variable>
#include <thread>

#undef CHECK  // LibTorch has one too.
#include "dist-runtime/models/learner.hpp"
#include "dist-runtime/models/sage.hpp"
#include "dist-runtime/sampling/batch_builder.hpp"
#include "dist-runtime/sampling/hot_nodes.hpp"
#include "tests/harness/checks.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {
namespace {

constexpr int64_t nodes = 300;
constexpr int64_t features = 19;
constexpr size_t layers = 3;

class SharedBulletin final : public Bulletin {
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

std::shared_ptr<Model> new_model() {
  return make_sage({.features = features, .hidden = 37, .classes = 4, .layers = layers, .seed = 3});
}

ServedGraph sparse_graph() {
  return {2,
          {"--nodes", std::to_string(nodes), "--degree", "4", "--communities", "4", "--features",
           std::to_string(features)}};
}

Batch build(ServedGraph& graph, const Recipe& recipe, std::span<const NodeId> seeds,
            size_t global_seeds, Buffer<std::byte>& memory) {
  BatchBuilder builder(graph.from(0), recipe);
  BatchShape shape = builder.sample(seeds, Key(5, Purpose::sampling));
  shape.global_seeds = global_seeds;
  memory.resize(shape.bytes());
  const Batch batch = Batch::create(shape, memory);
  builder.fill(batch);
  return batch;
}

/// The summed gradient of ranks that each take one share of the seeds, through real all-reduces.
std::vector<at::Tensor> distributed_gradient(ServedGraph& graph, const Recipe& recipe,
                                             const std::vector<std::span<const NodeId>>& shares,
                                             std::span<float> hot_rows = {}) {
  size_t total = 0;
  for (const auto share : shares) total += share.size();
  std::vector<Buffer<std::byte>> memory(shares.size());
  SharedBulletin bulletin;
  std::vector<std::shared_ptr<Model>> models;
  {
    std::vector<std::jthread> ranks;
    ranks.reserve(shares.size());
    for (size_t rank = 0; rank < shares.size(); ++rank) {
      ranks.emplace_back([&, rank, model = models.emplace_back(new_model()),
                          batch = build(graph, recipe, shares[rank], total, memory[rank])] {
        UnreadPage unread;
        Group group(bulletin, static_cast<int>(rank), static_cast<int>(shares.size()), "127.0.0.1",
                    unread.progress);
        Learner learner(model, {.lr = 0.1, .bucket_bytes = 1024}, group);
        learner.reserve_hot_rows(std::ssize(hot_rows) / features, features);
        learner.add_hot_rows(hot_rows);
        learner.compute_gradient(batch, Key());
        learner.update();
      });
    }
  }
  std::vector<at::Tensor> gradient;
  for (const at::Tensor& parameter : models.back()->parameters()) {
    gradient.push_back(parameter.grad());
  }
  return gradient;
}

/// GraphSAGE on the whole graph as dense matrices, with nothing of Drover's but the weights.
struct DenseReference {
  DenseReference(const ServedGraph& graph, bool normalize) {
    at::Tensor mean = at::zeros({nodes, nodes}, at::kDouble);
    at::Tensor rows = at::zeros({nodes, features}, at::kDouble);
    for (uint32_t number = 0; number < nodes; ++number) {
      const auto neighbours = graph.whole.neighbours(NodeId{number});
      for (const NodeId source : neighbours) {
        mean[number][index(source)] = 1.0 / static_cast<double>(neighbours.size());
      }
      for (int64_t column = 0; column < features; ++column) {
        rows[number][column] = graph.features(NodeId{number})[column];
      }
      labels[number] =
          *reinterpret_cast<const int32_t*>(graph.whole.row(ColumnId::labels, NodeId{number}));
    }
    if (normalize) rows = rows / rows.sum(1, true);
    for (const at::Tensor& parameter : new_model()->parameters()) {
      parameters.push_back(parameter.detach().to(at::kDouble).requires_grad_());
    }
    for (size_t layer = 0; layer < layers; ++layer) {
      rows =
          at::cat({rows, mean.mm(rows)}, 1).mm(parameters[2 * layer]) + parameters[2 * layer + 1];
      if (layer + 1 < layers) rows = rows.relu();
    }
    scores = rows;
  }

  std::vector<at::Tensor> parameters;
  at::Tensor scores;
  at::Tensor labels = at::zeros({nodes}, at::kLong);
};

bool agree(const at::Tensor& ours, const at::Tensor& reference) {
  return (ours - reference).abs().max().item<double>() <
         1e-4 * reference.abs().max().item<double>();
}

std::vector<NodeId> nodes_from(uint32_t first, uint32_t count) {
  std::vector<NodeId> run(count);
  for (uint32_t at = 0; at < count; ++at) run[at] = NodeId{first + at};
  return run;
}

TEST_CASE("Outputs and gradients match a plain dense reference, with either payload") {
  ServedGraph graph = sparse_graph();
  const auto seeds = nodes_from(100, 120);
  for (const auto& [payload, normalize] : {std::pair(Payload::aggregated, false),
                                           {Payload::aggregated, true},
                                           {Payload::rows, true}}) {
    const Recipe recipe{
        .fanout = std::vector(layers, -1), .payload = payload, .normalize = normalize};
    const DenseReference reference(graph, normalize);
    const at::Tensor expected = reference.scores.narrow(0, 100, 120);

    SharedBulletin bulletin;
    Group alone(bulletin, 0, 1, "127.0.0.1", graph.unread.progress);
    Learner learner(new_model(), {.lr = 0.1, .threads = 2}, alone);
    Buffer<std::byte> memory;
    const auto out = learner.infer(0, build(graph, recipe, seeds, seeds.size(), memory));
    std::vector<float> scores(out.begin(), out.end());
    CHECK(agree(at::from_blob(scores.data(), {120, 4}), expected));

    at::cross_entropy_loss(expected, reference.labels.narrow(0, 100, 120)).backward();
    const auto gradient = distributed_gradient(graph, recipe, {seeds});
    for (size_t at = 0; at < gradient.size(); ++at) {
      CHECK(agree(gradient[at], reference.parameters[at].grad()));
    }
  }
}

TEST_CASE("The gradient over several ranks equals one process's on the same global batch") {
  ServedGraph graph = sparse_graph();
  const auto all = nodes_from(50, 200);
  const std::span seeds(all);
  const Recipe recipe{.fanout = {2, 3, 2}};
  const auto one = distributed_gradient(graph, recipe, {seeds});
  const auto several = distributed_gradient(
      graph, recipe, {seeds.first(150), seeds.subspan(150, 1), seeds.subspan(151), {}});
  for (size_t at = 0; at < one.size(); ++at) CHECK(agree(several[at], one[at]));
}

TEST_CASE("The gradient is the same however many rows are hot, and the likeliest rows are chosen") {
  ServedGraph graph = sparse_graph();
  const auto seeds = nodes_from(10, 12);
  const TrainSpec train{.fanout = {2, 2, 2}, .batch_size = 2};
  for (const Payload payload : {Payload::aggregated, Payload::rows}) {
    Recipe recipe{.fanout = train.fanout, .payload = payload, .normalize = true};
    const auto plain = distributed_gradient(graph, recipe, {seeds});
    std::map<uint64_t, uint32_t> cold_rows;
    for (const uint64_t capacity : {0, 75, 1000}) {
      const auto hot =
          choose_hot_nodes(graph.from(0), train, seeds, capacity, graph.unread.progress);
      REQUIRE(hot.size() == std::min<uint64_t>(capacity, nodes));
      std::vector<std::byte> shared(HotSet::bytes(nodes));
      recipe.hot.emplace(shared).assign(hot);
      std::vector<float> rows;
      fetch_features(graph.from(0), hot, true, [&](std::span<float> some) {
        rows.insert(rows.end(), some.begin(), some.end());
      });

      const auto gradient = distributed_gradient(graph, recipe, {seeds}, rows);
      for (size_t at = 0; at < plain.size(); ++at) CHECK(agree(gradient[at], plain[at]));
      Buffer<std::byte> memory;
      cold_rows[capacity] = build(graph, recipe, seeds, seeds.size(), memory).shape.cold_rows;
    }
    // A quarter of the nodes, taken at random, would leave three quarters of the rows cold.
    CHECK(cold_rows[75] < cold_rows[0] / 2);
    CHECK(cold_rows[1000] == 0);
  }
}

TEST_CASE("Dropout's backward pass uses its forward mask and scale") {
  const at::Tensor input = (at::zeros({1000}) + 1).requires_grad_();
  const at::Tensor out = relu_dropout(input * 1, 0.5, Key(1, Purpose::dropout));
  out.sum().backward();
  CHECK(agree(input.grad(), out));
}

}  // namespace
}  // namespace drover::testing
