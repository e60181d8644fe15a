#pragma once

#include "tests/cluster/drill.hpp"

namespace drover::testing {

/// Hosts with a home each, and a launch machine whose files none of them sees. Its commands run in
/// the folder `laptop`.
class LaptopCluster : public Cluster {
 public:
  explicit LaptopCluster(const ClusterOptions& options = {.hosts = 3});

  std::string path(const std::string& name) const { return files().path("laptop/" + name); }
  std::string write(const std::string& name, std::string_view text) const {
    return files().write("laptop/" + name, text);
  }
  /// Writes laptop/job.toml, for host1 and host2 unless the keys name others.
  std::string job(const std::string& body, const std::string& cluster_keys = "") const;
  /// The same for a short training, on a graph that only the laptop has.
  std::string training(const std::string& cluster_keys = "") const;

  /// Where a host's home is on this machine.
  fs::path home(int number) const { return files().path(strf("home{}", number)); }
  fs::path scratch(int number) const { return home(number) / ".cache/drover"; }
  /// All that Drover has put on any host's disk.
  Words stored_on_hosts() const;

  /// Connects the laptop to the network, or cuts it off.
  void set_online(bool online) const;
  /// Runs `drover` on a coordinator's own records, with no help from the laptop.
  Outcome look_at(int coordinator, const Words& arguments) const;
  /// One of the last job's results.
  std::string result(const std::string& name) const;

 private:
  int hosts_;
};

}  // namespace drover::testing
