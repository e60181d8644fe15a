#pragma once

// What a launch machine and `drover coordinate` say to each other. Both are of one release. Pieces
// of files may come between these messages; see protocol/transfer.hpp.

#include "launcher/plan/job_spec.hpp"
#include "launcher/record/facts.hpp"
#include "launcher/session/visits.hpp"

namespace drover::launcher::coordinator {

/// Under the scratch directory: the coordinator's state directory, and its snapshots of workspaces.
inline constexpr const char* state_directory = "coordinator";
inline constexpr const char* snapshots_directory = "coordinator/snapshots";

// Requests.

/// A job to run. It is answered by the program's exit, which is a success once the job has a record
/// there. Pieces of its listing come first.
struct Handover {
  static constexpr std::string_view tag = "handover";
  std::string job;    ///< Empty to run only the preflight, which is answered with Done.
  bool json = false;  ///< For that preflight's report.
  Config config;
  RuntimeBuild runtime;
  std::optional<TrainedModel> model;
  std::optional<Inference> inference;
  SnapshotSource snapshot;
  std::vector<protocol::RequiredFile> scripts;
  std::vector<protocol::Artifact> partition;
  Coordination coordination;
  Lineage lineage;
  std::vector<Choice> choices;
  std::vector<EpochDone> history;
};

// The names of the pieces that go with a Handover.
inline constexpr const char* listing_name = "listing";
inline constexpr const char* manifest_name = "manifest";

/// Asks for what the mirror lacks of a record. Answered with pieces, and then with Polled.
struct Poll {
  static constexpr std::string_view tag = "poll";
  std::string job;
  bool with_logs = false;
  bool with_tensorboard = false;
  bool whole = false;  ///< Otherwise a long log comes over several polls.
  std::string body;    ///< The sizes of the mirror's files.
};

struct StopJob {
  static constexpr std::string_view tag = "stop";
  std::string job;
  bool now = false;
};

/// The next two are answered with what could not be done.
struct SweepJob {
  static constexpr std::string_view tag = "sweep";
  std::string job;
  bool now = false;
};

struct FetchOutputs {
  static constexpr std::string_view tag = "outputs";
  std::string job;
};

/// Answered with a Slurm job's id and its nodes.
struct FindAllocation {
  static constexpr std::string_view tag = "allocation";
  std::string id;  ///< Empty for the one that a login there is in.
};

using Request =
    std::variant<Handover, Poll, StopJob, SweepJob, FetchOutputs, FindAllocation, Errands>;

// Replies.

struct Welcome {
  static constexpr std::string_view tag = "welcome";
  std::string release;
};

struct Polled {
  static constexpr std::string_view tag = "polled";
  bool launcher_alive = false;
  bool launcher_done = true;  ///< It has exited, so nothing is added but by a sweep or a fetch.
  bool more = false;          ///< Some logs were cut short.
  std::string body;           ///< live.json.
};

struct Done {
  static constexpr std::string_view tag = "done";
  std::string refusal;
  std::vector<std::string> lines;
  std::vector<ErrandOutcome> errands;
  int exit_code = 0;
};

using Reply = std::variant<Welcome, Polled, Done>;

protocol::Frame to_frame(const Request& request);
protocol::Frame to_frame(const Reply& reply);
Request decode_request(protocol::Frame frame);
Reply decode_reply(protocol::Frame frame);

}  // namespace drover::launcher::coordinator
