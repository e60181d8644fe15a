#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace drover {

enum class Role { server, trainer, sampler };

std::string_view name(Role role);
/// "server-1", "trainer-3", "sampler-3.0".
std::string process_name(Role role, int number, int sampler = 0);

/// The cluster file's [train], with its defaults.
struct TrainSpec {
  int hidden = 64;
  std::vector<int> fanout = {10, 25};  ///< Input layer first; -1 takes every neighbour.
  std::vector<int> eval_fanout;        ///< As long as `fanout`.
  int batch_size = 1000;
  int epochs = 30;
  int eval_every = 5;
  double lr = 0.003;
  double weight_decay = 0;
  double dropout = 0.5;
  bool normalize_features = false;
  uint64_t seed = 0;
  bool bf16 = false;
  std::optional<uint64_t> gpu_cache_bytes;  ///< None: half of what is free.

  // The plan settles these.
  bool on_gpus = false;
  uint64_t ring_bytes = 0;  ///< A multiple of 64.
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
};

}  // namespace drover
