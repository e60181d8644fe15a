#pragma once

#include <random>
#include <set>

#include "tests/harness/gate.hpp"

namespace drover::testing {

/// Runs one job again and again on two hosts and a spare, with embeddings and frequent checkpoints,
/// and strikes it at seeded steps and phases. It needs namespaces.
class Chaos {
 public:
  /// A seed's first blow is of the kind that is the seed's remainder by their number.
  enum class Blow {
    process,
    supervisor,
    both_supervisors,
    connection,
    transfer,
    host_link,
    launcher,
    launcher_paused,
    launcher_link,
  };
  static constexpr unsigned kinds = 9;
  enum class Moment { copy, start, step, checkpoint, fetch };
  static constexpr unsigned moments = 5;

  struct Round {
    Words blows;                   ///< What was struck, and when.
    Moment moment = Moment::copy;  ///< Of the first blow.
    /// Empty if every verdict named a blow, the job ended as the undisturbed one did, and nothing
    /// was left.
    std::string failure;
  };

  /// Runs the job undisturbed.
  Chaos();

  Round run(unsigned seed);

 private:
  /// Returns its description; nothing if the job was over first.
  std::string await_moment(Moment moment, Program& launch);
  /// The step of the newest checkpoint that is whole, or of one that is being written.
  int checkpoint_step(bool whole) const;
  /// Returns its victim; nothing if there was none to be found.
  std::string strike(Blow blow, int number, Program& launch);
  std::string strike_processes(Blow blow, const FakeHost& host);
  /// Undoes a blow that the job cannot get over by itself.
  void relent(Blow blow, Moment moment, std::optional<Program>& launch);
  /// None if the job was over before any blow had landed.
  std::optional<Round> try_round(Blow first, Moment moment);
  std::string judge(const Outcome& outcome) const;
  Words job_directories() const;

  TransferGate gate_;
  Cluster cluster_{{.hosts = 3, .sshd_settings = gate_.sshd_settings()}};
  Words arguments_;
  std::string digest_;
  std::mt19937 random_;
  std::optional<int> cut_host_;
  std::set<std::string> right_verdicts_;  ///< "CAUSE HOST", for the round's blows.
};

std::string_view name(Chaos::Moment moment);

}  // namespace drover::testing
