#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/range.hpp"
#include "base/units.hpp"
#include "catalog/metrics.hpp"
#include "catalog/train_spec.hpp"

namespace drover::protocol {

/// Job records store these names.
enum class Role {
  server,
  trainer,
  sampler,
  after,  ///< command.after, which starts once all trainers have succeeded.
};

std::string_view name(Role role);

/// "server-1", "trainer-3", "sampler-3.0".
std::string process_name(Role role, int number, int sampler = 0);

/// The trained model that a job begins from: that of `predict`, or of train.init_from.
struct ModelFiles {
  bool own_graph = true;  ///< Whether this is the graph that the model was trained on.
  std::map<std::string, std::string> hashes;  ///< By name.
};

/// The nodes or pairs that `predict` is asked about. Trainers get the rows, which are as
/// graph/listed_ids.hpp has them, from the launcher's key-value store.
struct Listing {
  std::string file;  ///< The user's, for messages.
  bool of_pairs = false;
  uint64_t bytes = 0;

  static constexpr std::string_view key_prefix = "listing.";  ///< A piece's number follows.
  static constexpr uint64_t piece_bytes = mib;
};

/// What `drover predict` is asked for.
struct PredictSpec {
  std::string split;  ///< Empty for all examples.
  std::optional<Listing> listing;
  int top = 0;  ///< For links: how many targets to recommend to each source.
  bool npy = false;
  bool raw_text = false;  ///< Otherwise CSV keeps spreadsheets from evaluating any.
  bool predictions = true;
  bool embeddings = true;
  std::string shard_directory;  ///< Where results stay on the hosts; empty to download them.
  /// On another graph: the model's class for each of the graph's, or -1; for other labels, the
  /// graph's column for each of the model's. Empty if the graph has no such labels.
  std::vector<int> labels;
};

/// A file of a graph or a model.
struct FileEntry {
  std::string name;  ///< Within its directory.
  uint64_t size = 0;
  std::string hash;
};

/// Up to this many classes, `predict` writes the probability of each.
inline constexpr uint64_t most_probabilities = 100;

/// The files of a trained model.
inline constexpr const char* card_file = "model.json";
inline constexpr const char* weights_file = "model.safetensors";
std::string embeddings_file(int part);
/// Has a hash of the type and the id of each row of embeddings_file().
std::string embedding_keys_file(int part);

/// What is placed on one host. Its parts are consecutive, so its nodes are too.
struct HostLayout {
  Range parts;
  Range servers;
  Range ranks;
  uint64_t cache_limit = 0;  ///< In bytes.
  bool parts_fit = true;     ///< Whether the parts fit in the host's memory.
  int threads = 1;           ///< For each trainer.
  /// Set if the host's embeddings are in a file: how many bytes may wait in memory to be written.
  std::optional<uint64_t> disk_backlog;
  bool on_gpus = false;
  uint64_t ring_bytes = 0;  ///< For each stream of batches that a trainer opens; a multiple of 64.
  /// For each trainer: shared memory for its gradients of the host's own embeddings; the same
  /// multiple.
  uint64_t staging_bytes = 0;
};

}  // namespace drover::protocol
