#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "protocol/task.hpp"

namespace drover {

enum class Role {
  server,
  trainer,
  sampler,
  after,  ///< command.after, which starts once all trainers have succeeded.
};

std::string_view name(Role role);
std::string_view name(Objective objective);
/// "server-1", "trainer-3", "sampler-3.0".
std::string process_name(Role role, int number, int sampler = 0);

enum class RowOptimizer { adam, adagrad };

/// The cluster file's [train], with its defaults.
struct TrainSpec {
  TaskSpec task;
  Architecture architecture;
  int hidden = 64;
  /// Input layer first; -1 takes every neighbour. A plain model has one layer, which takes 0.
  std::vector<int> fanout = {10, 25};
  std::vector<int> eval_fanout;  ///< As long as `fanout`.
  int batch_size = 1000;
  int epochs = 30;
  int eval_every = 5;
  int patience = 0;  ///< In evaluations; 0 never stops early.
  double lr = 0.003;
  double weight_decay = 0;
  double dropout = 0.5;
  double input_dropout = 0;
  bool normalize_features = false;
  uint64_t seed = 0;
  bool bf16 = false;
  std::optional<uint64_t> gpu_cache_bytes;  ///< None: half of what is free.
  int embedding_dim = 0;
  double embedding_lr = 0;
  RowOptimizer embedding_optimizer = RowOptimizer::adam;
  Timeout checkpoint_every = 10min;
  uint64_t checkpoint_steps = 0;  ///< 0: never.

  // The plan settles these.
  bool on_gpus = false;
  uint64_t ring_bytes = 0;  ///< A multiple of 64.
  bool predicts = false;
  bool keeps_scores = false;  ///< Whether `predict` needs every class's score.
  InputMap inputs;
  /// Evaluation weights each relation by its chance of being in a sample of `fanout`.
  bool expected_relations = false;

  bool has_checkpoints() const { return !predicts && (checkpoint_every || checkpoint_steps > 0); }
};

/// What `drover predict` is asked for, and what it knows of the model.
struct PredictSpec {
  std::string split;  ///< Empty for all nodes.
  bool npy = false;
  bool raw_text = false;  ///< Otherwise CSV keeps spreadsheets from evaluating any.
  bool predictions = true;
  bool embeddings = true;
  std::string shard_directory;  ///< Where results stay on the hosts; empty if they come home.
  bool own_graph = true;        ///< Whether this is the graph that the model was trained on.
  /// On another graph: the model's class for each of the graph's, or -1; for other labels, the
  /// graph's column for each of the model's. Empty if the graph has no such labels.
  std::vector<int> labels;
  std::map<std::string, std::string> hashes;  ///< Of the model's files, by name.
};

/// A file of a graph or a model.
struct CargoFile {
  std::string name;  ///< Within its directory.
  uint64_t size = 0;
  std::string hash;
};

/// Up to so many classes, `predict` writes the probability of each.
inline constexpr uint64_t most_probabilities = 100;

/// The files of a trained model.
inline constexpr const char* card_file = "model.json";
inline constexpr const char* weights_file = "model.safetensors";
std::string embeddings_file(int part);

/// How one epoch's model did. An empty split has no figures.
struct Score {
  int epoch = 0;  ///< 0: none has been evaluated.
  std::string metric = "accuracy";
  double train = 0;
  std::optional<double> valid;
  std::optional<double> test;
  Metrics all_valid;
  Metrics all_test;
  std::string warning;  ///< If the model has learned nothing.
};

/// Consecutive numbers, from `begin` up to but not including `end`.
struct Range {
  int begin = 0;
  int end = 0;
  int size() const { return end - begin; }
  bool contains(int number) const { return number >= begin && number < end; }
};

/// What is placed on one host. Its parts are consecutive, so its nodes are too.
struct HostLayout {
  Range parts;
  Range servers;
  Range ranks;
  uint64_t cache_limit = 0;  ///< In bytes.
  bool parts_fit = true;     ///< In its memory.
  int threads = 1;           ///< For each trainer.
  /// If its embeddings are in a file and not in memory: how much may wait there to be written.
  std::optional<uint64_t> disk_backlog;
};

}  // namespace drover
