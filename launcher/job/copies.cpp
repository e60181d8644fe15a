#include "launcher/job/copies.hpp"

#include <numeric>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

/// For each host, one that stands for all who share its scratch directory.
std::vector<size_t> group_by_scratch(const Attempt& attempt) {
  std::vector<size_t> group(attempt.sites.size());
  std::iota(group.begin(), group.end(), 0);
  const auto root = [&](size_t host) {
    while (group[host] != host) host = group[host] = group[group[host]];
    return host;
  };
  std::map<std::optional<size_t>, size_t> by_number;
  for (size_t host = 0; host < group.size(); ++host)
    by_number[attempt.plan.machines[host].number] = host;
  for (size_t host = 0; host < group.size(); ++host) {
    const auto other = by_number.find(attempt.sites[host].prepared.shares_scratch_with);
    if (other == by_number.end()) continue;
    const size_t joined = root(other->second);
    group[root(host)] = joined;
  }
  for (size_t host = 0; host < group.size(); ++host) group[host] = root(host);
  return group;
}

/// `is_new` says whether a path has yet to be sent to the host's scratch directory.
Copy copy_for(const JobContext& job, size_t host,
              const std::function<bool(const std::string&)>& is_new) {
  const protocol::Prepared& prepared = job.attempt->sites[host].prepared;
  Copy copy{.host = host, .dry_run = job.goal == Goal::check};
  for (protocol::Staging staging : prepared.stagings) {
    std::erase_if(staging.lacking, [&](const protocol::ArtifactFile& file) {
      if (is_new(staging.kind + "/" + file.name)) return false;
      staging.lacking_bytes -= std::min(staging.lacking_bytes, file.size);
      return true;
    });
    if (!staging.lacking.empty()) copy.stagings.push_back(std::move(staging));
  }
  if (prepared.lacks_snapshot && is_new(protocol::workspaces_directory))
    copy.snapshot = strf("{}/{}", protocol::workspaces_directory, job.identity.job);
  return copy;
}

void announce(JobContext& job, const std::string& what) {
  job.goal == Goal::check ? job.actions.warn("a launch will first copy " + what)
                          : job.actions.notice("copying " + what);
}

}  // namespace

size_t order_copies(JobContext& job, bool share) {
  const std::vector<size_t> groups = group_by_scratch(*job.attempt);
  std::set<std::pair<size_t, std::string>> ordered;
  std::vector<size_t> lack_files;
  std::vector<size_t> lack_snapshot;
  std::set<std::string> kinds;
  uint64_t bytes = 0;
  size_t copies = 0;
  for (size_t host = 0; host < job.hosts.size(); ++host) {
    const protocol::Prepared& prepared = job.attempt->sites[host].prepared;
    if (prepared.lacks_snapshot) lack_snapshot.push_back(host);
    if (std::ranges::any_of(prepared.stagings,
                            [](const protocol::Staging& some) { return !some.lacking.empty(); }))
      lack_files.push_back(host);
    const Copy copy = copy_for(job, host, [&](const std::string& path) {
      return !share || ordered.emplace(groups[host], path).second;
    });
    for (const protocol::Staging& staging : copy.stagings) {
      bytes += staging.lacking_bytes;
      kinds.insert("the " + staging.kind);
    }
    if (copy.stagings.empty() && copy.snapshot.empty()) continue;
    job.actions.add(copy);
    ++copies;
  }
  const std::string& scratch = job.spec->config.access.scratch;
  if (!lack_files.empty()) {
    announce(job, strf("{} of {} to {}, under {}", format_size(bytes),
                       listed(std::vector(kinds.begin(), kinds.end())),
                       job.plan().host_names(lack_files), scratch));
  }
  if (!lack_snapshot.empty()) {
    announce(job,
             strf("a snapshot of the workspace to {}, under {}/{}",
                  job.plan().host_names(lack_snapshot), scratch, protocol::workspaces_directory));
  }
  return copies;
}

}  // namespace drover::launcher
