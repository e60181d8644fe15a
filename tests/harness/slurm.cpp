#include "tests/harness/slurm.hpp"

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace drover::testing {

bool Slurm::available() {
  return NetworkNamespace::available() && tool("slurmctld") && tool("slurmd") && tool("srun") &&
         tool("munged");
}

Slurm::Slurm(const TemporaryDirectory& files, const std::vector<std::unique_ptr<FakeHost>>& hosts,
             const NetworkNamespace& launch_machine)
    : enter_(launch_machine.enter()), nodes_(hosts.size()) {
  const std::string directory = files.path("slurm");
  fs::permissions(files.write("slurm/munge.key", random_hex(64)), fs::perms::owner_read);
  files.write("slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n");
  // A socket's file is seen from every namespace, so one munged serves all.
  std::string text = strf(
      "ClusterName=fake\nSlurmctldHost=host1({1})\nAuthInfo=socket={0}/"
      "munge\nStateSaveLocation={0}/state\nSlurmdSpoolDir={0}/spool-%n\n"
      "SlurmctldPidFile=/run/slurmctld.pid\nSlurmdPidFile=/run/slurmd.pid\nProctrackType=proctrack/"
      "linuxproc\nSelectType=select/cons_tres\n"
      "SlurmdParameters=config_overrides\nReturnToService=2\nMpiDefault=none\nMailProg=/bin/"
      "true\nPartitionName=all Nodes=ALL Default=YES\n",
      directory, hosts.at(0)->address());
  for (const auto& host : hosts) {
    text += strf("NodeName={} NodeAddr={} CPUs=4 Gres=gpu:4\n", host->name(), host->address());
  }
  text += "GresTypes=gpu\n";
  for (int gpu = 0; gpu < 4; ++gpu) {
    must_run({"mknod", strf("{}/gpu{}", directory, gpu), "c", "1", "3"});  // As /dev/null.
  }
  files.write("slurm/gres.conf", strf("Name=gpu File={}/gpu[0-3]\n", directory));
  configuration_ = files.write("slurm/slurm.conf", text);

  daemons_.emplace_back(Spawn{.argv = enter_ + Words{tool("munged").value_or(""), "--foreground",
                                                     "--force", "--socket=" + directory + "/munge",
                                                     "--key-file=" + directory + "/munge.key",
                                                     "--pid-file=" + directory + "/munge.pid",
                                                     "--seed-file=" + directory + "/munge.seed"}});
  eventually("munged listens", [&] { return path_exists(directory + "/munge"); });
  const auto start_on = [&](const FakeHost& host, const std::string& daemon) {
    daemons_.emplace_back(Spawn{.argv = {"nsenter", "--target", std::to_string(host.init()),
                                         "--mount", "--net", "--ipc", "--uts", "--pid",
                                         tool(daemon).value_or(""), "-D", "-f", configuration_}});
    eventually(daemon + " starts", [&] {
      if (!daemons_.back().running()) fail("{} failed: {}", daemon, daemons_.back().err());
      return contains(daemons_.back().err(),
                      daemon == "slurmd" ? "slurmd started" : "Running as primary");
    });
  };
  start_on(*hosts[0], "slurmctld");
  for (const auto& host : hosts) start_on(*host, "slurmd");
  eventually("the nodes are idle", [&] {
    return trim(run({"sinfo", "--noheader", "--format=%D %t"}).out) == strf("{} idle", nodes_);
  });
}

Outcome Slurm::run(const Words& command) const {
  return testing::run(enter_ + Words{"env", "SLURM_CONF=" + configuration_} + command);
}

std::string Slurm::allocate() const {
  const Outcome granted =
      run({"salloc", "--no-shell", "--exclusive", "--no-kill", strf("--nodes={}", nodes_)});
  if (granted.code != 0) fail("salloc failed: {}", granted.err);
  return std::string(trim(run({"squeue", "--noheader", "--format=%i"}).out));
}

}  // namespace drover::testing
