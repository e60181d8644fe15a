#include <ATen/ops/empty.h>
#include <sys/mman.h>

#include <iostream>
#include <map>
#include <thread>

#include "dist-runtime/data/batch/pipeline.hpp"
#include "dist-runtime/train/learner/learner.hpp"
#include "dist-runtime/train/models/builtin.hpp"
#include "dist-runtime/train/tasks/classification/heads.hpp"
#include "tests/gpu/checks.hpp"
#include "tests/pipeline/stress.hpp"
#include "tests/pipeline/threaded_device.hpp"

namespace drover::testing {
namespace {

using namespace catalog;
using namespace client;
using namespace data;
using namespace graph;
using namespace protocol;
using namespace train;

// A made-up graph. Node n has class n % classes, and so have its neighbours; its features are noise
// with a mark of its class. The first `hot_nodes` are kept on the device.
constexpr uint32_t nodes = 4000;
constexpr uint32_t hot_nodes = 3000;
constexpr uint32_t classes = 4;
constexpr uint32_t feature_width = 20;
constexpr uint32_t seeds = 64;
constexpr uint32_t fanout = 3;
constexpr int steps = 60;

void write_features(uint32_t first, std::span<float> rows) {
  for (size_t at = 0; at < rows.size(); ++at) {
    const uint64_t node = first + at / feature_width;
    rows[at] = static_cast<float>(Key().at(node).at(at % feature_width).unit() - 0.5 +
                                  (at % feature_width == node % classes ? 1 : 0));
  }
}

BatchLayout one_block(size_t inputs, size_t edges) {
  BatchLayout layout;
  layout.header = {.examples = seeds, .global_examples = seeds};
  layout.add(field::input_ids, inputs);
  layout.add(field::classes, seeds);
  layout.add(field::offsets[0], seeds + 1);
  layout.add(field::sources[0], edges);
  return layout;
}

void produce(Ring& ring) {
  constexpr uint32_t inputs = seeds * (1 + fanout);
  BatchLayout layout = one_block(inputs, size_t{seeds} * fanout);
  layout.add(field::references, size_t{inputs} * (1 + fanout));
  layout.add(field::reference_offsets, inputs + 1);
  layout.add(field::cold_features, nodes - hot_nodes, feature_width);
  for (int step = 0; step < steps; ++step) {
    ring.await_turn(step);
    const Batch batch = Batch::create(layout, ring.reserve(step, layout.bytes()));
    write_features(hot_nodes, batch[field::cold_features]);
    std::vector<uint32_t> drawn;
    const auto draw = [&](uint32_t like) {
      const auto node = static_cast<uint32_t>(
          Key().at(step).at(drawn.size()).below(nodes / classes) * classes + like % classes);
      batch[field::references][drawn.size()] =
          node < hot_nodes ? static_cast<int32_t>(node) : ~static_cast<int32_t>(node - hot_nodes);
      drawn.push_back(node);
    };
    for (uint32_t seed = 0; seed < seeds; ++seed) draw(seed + step);
    for (uint32_t edge = 0; edge < seeds * fanout; ++edge) draw(drawn[edge / fanout]);
    for (uint32_t edge = 0; edge < inputs * fanout; ++edge) draw(drawn[edge / fanout]);
    for (uint32_t at = 0; at < seeds; ++at) {
      batch[field::classes][at] = static_cast<int32_t>(drawn[at] % classes);
    }
    for (uint32_t at = 0; at <= seeds; ++at) {
      batch[field::offsets[0]][at] = static_cast<int32_t>(at * fanout);
    }
    for (uint32_t at = 0; at < seeds * fanout; ++at) {
      batch[field::sources[0]][at] = static_cast<LocalId>(seeds + at);
    }
    for (uint32_t at = 0; at <= inputs; ++at) {
      batch[field::reference_offsets][at] = static_cast<int32_t>(at * fanout);
    }
    ring.publish(step);
  }
}

struct LocalStore final : KeyValueStore {
  void set(const std::string& key, const std::string& value) override { values[key] = value; }
  std::string get(const std::string& key) override { return values.at(key); }
  std::map<std::string, std::string> values;
};

/// Returns the totals of the first and of the second half. `gpu` may be none.
std::array<Totals, 2> train(Gpu* gpu, bool bf16) {
  ProgressPage page{};
  LocalStore key_values;
  Group group(key_values, 0, 1, "127.0.0.1", {page, page.main});
  group.probe();
  if (gpu != nullptr) group.add_gpu(*gpu);
  ClassHead head;
  Learner learner(std::bind_front(make_builtin, TrainSpec()), head,
                  {.model = {.layers = 2,
                             .inputs = feature_width,
                             .hidden = 32,
                             .outputs = classes,
                             .dropout = 0.2,
                             .bf16 = bf16},
                   .train = {.lr = 0.01},
                   .features = {feature_width},
                   .gpu = gpu,
                   .bf16_rows = bf16,
                   .bucket_bytes = 256},
                  group);
  std::vector<float> hot(size_t{hot_nodes} * feature_width);
  write_features(0, hot);
  learner.push_hot_rows(hot_nodes, feature_width);
  const at::Tensor rows = TensorViewer{.from = at::kCPU, .to = device_of(gpu)}(std::span(hot));
  learner.set_hot_rows(0, {rows.data_ptr<float>(), hot.size()});

  constexpr size_t bytes = 1 << 20;  // Never unmapped, since the producer is never joined.
  const std::span memory(static_cast<std::byte*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                                      MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
                         bytes);
  const auto pinned = gpu != nullptr ? gpu->pin(memory) : nullptr;
  Ring ring(memory);
  std::thread([ring]() mutable { produce(ring); }).detach();
  const auto batches = gpu != nullptr ? make_pipeline(ring, *gpu) : make_pipeline(ring);
  std::array<Totals, 2> halves;
  for (Totals& half : halves) {
    if (gpu != nullptr) gpu->forbid_synchronising(true);
    for (int step = 0; step < steps / 2; ++step) {
      learner.compute_gradient(batches->next(), Key(1, Purpose::dropout).at(step), {},
                               step == 4 ? 5 : 0);
      batches->done();
      const int heard = gpu != nullptr ? 4 + Group::steps_ahead : 4;
      expect(learner.update() == (step == heard ? 5 : 0), "a vote is heard once, and on time");
    }
    if (gpu != nullptr) gpu->forbid_synchronising(false);
    half = learner.take_totals();
  }
  return halves;
}

/// Of one step on a ring of nodes with no features, and then of the same after saving and loading.
std::vector<float> embedding_gradient(Gpu* gpu) {
  ProgressPage page{};
  LocalStore key_values;
  Group group(key_values, 0, 1, "127.0.0.1", {page, page.main});
  if (gpu != nullptr) group.add_gpu(*gpu);
  const LearnerSpec spec{.model = {.layers = 1, .inputs = feature_width, .outputs = classes},
                         .train = {.lr = 0.1, .embedding_dim = feature_width},
                         .features = {0},
                         .gpu = gpu};
  const BatchLayout layout = one_block(seeds, seeds);
  alignas(BatchLayout::alignment) static std::array<std::byte, 1 << 16> memory;
  memory.fill({});
  Ring ring(memory);
  for (uint64_t step = 0; step < 2; ++step) {
    const Batch batch = Batch::create(layout, ring.reserve(step, layout.bytes()));
    for (int32_t at = 0; std::cmp_less(at, seeds); ++at) {
      batch[field::classes][at] = at % static_cast<int32_t>(classes);
      batch[field::offsets[0]][at + 1] = at + 1;
      batch[field::sources[0]][at] = (at + 1) % static_cast<int32_t>(seeds);
    }
    ring.publish(step);
  }
  const auto batches = gpu != nullptr ? make_pipeline(ring, *gpu) : make_pipeline(ring);
  std::vector<float> rows(size_t{seeds} * feature_width);
  write_features(0, rows);
  std::vector<NamedArray> saved;
  std::vector<float> gradients;
  for (uint64_t step = 0; step < 2; ++step) {
    ClassHead head;
    Learner learner(std::bind_front(make_builtin, TrainSpec()), head, spec, group);
    if (step > 0) learner.load(saved, step);
    learner.compute_gradient(batches->next(), Key(), rows);
    batches->done();
    std::ranges::copy(learner.embedding_gradient(), std::back_inserter(gradients));
    learner.update();
    saved = learner.weights();
    std::ranges::move(learner.moments(), std::back_inserter(saved));
  }
  return gradients;
}

}  // namespace

void check_pipeline(const Subject& subject) {
  if (subject.gpu == nullptr) {
    return expect(count_corrupt_batches(*make_threaded_device(1), 100) == 0,
                  "every batch is intact");
  }
  Gpu& gpu = *subject.gpu;
  const at::Tensor ballast = at::empty({int64_t{1} << 26}, subject.device());
  const auto corrupt_on = [&](Device& device) {
    return count_corrupt_batches(device, 2000, [&](int batch) {
      for (uint64_t left = batch / 8 % 2 == 0 ? Key().at(batch).below(4) : 0; left > 0; --left) {
        ballast.add_(1);
      }
    });
  };
  expect(corrupt_on(gpu) == 0, "every batch is intact");
  expect(corrupt_on(*without(Wait::copy_for_compute, gpu)) > 0,
         "the stress corrupts batches once a wait is taken away");
}

void check_training(const Subject& subject) {
  const auto reference = train(nullptr, false);
  for (const bool bf16 : {false, true}) {
    const auto halves = train(subject.gpu, bf16);
    std::cout << (bf16 ? "bf16" : "fp32") << ": loss " << halves[0].loss << ", and "
              << reference[0].loss << " on the CPU in fp32\n";
    expect(std::abs(halves[0].loss / reference[0].loss - 1) < (bf16 ? 0.05 : 0.002),
           "the loss follows the CPU's");
    expect(halves[1].score > 0.95 * seeds * steps / 2, "the model learns");
  }
  const std::vector<float> expected = embedding_gradient(nullptr);
  const std::vector<float> found = embedding_gradient(subject.gpu);
  expect(
      expected[0] != expected[expected.size() / 2] &&
          std::ranges::equal(found, expected,
                             [](float one, float other) { return std::abs(one - other) < 1e-5; }),
      "embeddings get the CPU's gradient, also from weights that were saved and loaded");
}

}  // namespace drover::testing
