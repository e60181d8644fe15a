#pragma once

#include <random>

#include "tests/harness/cluster.hpp"

namespace drover::testing {

/// Runs one job again and again on two hosts and a spare, with embeddings and frequent checkpoints,
/// and strikes it at seeded moments. It needs namespaces.
class Chaos {
 public:
  /// A seed's first blow is of the kind that is the seed's remainder by their number.
  enum class Blow { process, supervisor, both_supervisors, launcher, host };
  static constexpr unsigned kinds = 5;

  struct Round {
    Words blows;  ///< What was struck, and when.
    bool during_checkpoint = false;
    std::string failure;  ///< Empty if it ended as the undisturbed job did, and left nothing.
  };

  /// Runs the job undisturbed.
  Chaos();

  Round run(unsigned seed);

 private:
  /// Returns its victim; nothing if there was none to be found.
  std::string strike(Blow blow, Program& launch);
  bool checkpoint_under_way() const;
  /// None if the job was over before any blow had landed.
  std::optional<Round> try_round(Blow first);
  std::string judge(const Outcome& outcome) const;

  Cluster cluster_{{.hosts = 3}};
  Words arguments_;
  std::string digest_;
  Duration length_{};
  std::mt19937 random_;
  std::optional<int> cut_host_;
};

}  // namespace drover::testing
