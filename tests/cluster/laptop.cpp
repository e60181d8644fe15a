#include "tests/cluster/laptop.hpp"

namespace drover::testing {

LaptopCluster::LaptopCluster(const ClusterOptions& options)
    : Cluster((need_namespaces(), options)), hosts_(options.hosts) {
  make_directories(path(""));
  environment["DROVER_STATE_DIR"] = path("state");
  directory = path("");
  hide(*this, path(""), hosts_);
  for (int number = 1; number <= hosts_; ++number) {
    files().write(strf("home{}/.ssh/config", number), read_file(files().path("ssh_config")));
    host(number).shell(strf("mount --bind {} {}", home(number).native(), host(number).home()));
  }
}

std::string LaptopCluster::job(const std::string& body, const std::string& cluster_keys) const {
  const bool has_hosts = contains(cluster_keys, "hosts = [") || environment.contains("SLURM_CONF");
  fs::rename(job_file(body, cluster_keys + (has_hosts ? "" : "\nhosts = ['host[1-2]']")),
             path("job.toml"));
  return path("job.toml");
}

std::string LaptopCluster::training(const std::string& cluster_keys) const {
  if (!path_exists(path("graph"))) fs::rename(small_graph(*this, 4), path("graph"));
  return job(short_training("graph"), cluster_keys);
}

Words LaptopCluster::stored_on_hosts() const {
  Words found;
  for (int number = 1; number <= hosts_; ++number) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(home(number))) {
      const std::string name = entry.path().lexically_relative(files().path());
      const bool is_jobs = contains(entry.path().filename().native(), "job-");
      if ((is_jobs || !entry.is_directory()) && !contains(name, "/.ssh/")) found.push_back(name);
    }
  }
  return found;
}

void LaptopCluster::set_online(bool online) const {
  hub().ip(strf("address {} 10.77.0.254/24 dev hub", online ? "add" : "del"));
}

Outcome LaptopCluster::look_at(int coordinator, const Words& arguments) const {
  return run(Words{"env", strf("DROVER_STATE_DIR={}/coordinator", scratch(coordinator).native()),
                   built("drover")} +
             arguments);
}

std::string LaptopCluster::result(const std::string& name) const {
  return read_file(path(strf("out/{}/{}", status()["job"].get<std::string>(), name)));
}

}  // namespace drover::testing
