#pragma once

#include "launcher/job/events.hpp"
#include "launcher/record/status.hpp"
#include "launcher/session/remote.hpp"

namespace drover::launcher {

/// Throws if results cannot be written to `output`, so that the job fails before it trains.
void prepare_output(const fs::path& output);

/// The temporary directory that a job's results are downloaded into.
fs::path download_dir_of(const fs::path& output, const std::string& job);

/// A coordinator has no drover-graph. It lists the files that are to become Parquet under this
/// name, and the launch machine converts them once they have arrived in `directory`.
inline constexpr const char* conversions_file = ".to-parquet";
void convert_listed(const fs::path& directory);

/// Downloads the trainers' files from the hosts, reconnecting if a connection breaks, and moves
/// them and their description into `directory`. If that fails, a model that is in
/// no checkpoint stays on the hosts, and the fault says where.
Task<Collected> collect_results(Loop& loop, std::vector<Remote*> hosts, Collect what,
                                const Plan& plan, const Status& status, fs::path directory);

}  // namespace drover::launcher
