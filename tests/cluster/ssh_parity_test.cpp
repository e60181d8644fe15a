// Plain ssh and Drover over one table of configurations: where one logs in, so must the other.

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "tests/cluster/drill.hpp"

namespace drover::testing {
namespace {

/// `setup` is shell, run among the cluster's files, which are in $D. It has `key NAME`, which makes
/// one, `config LINE...`, which comes before the usual lines, and `agent KEY...`. The job runs on
/// host2.
struct Row {
  std::string name;
  bool works = true;
  std::string setup;
  std::string sshd_settings;
};

const std::string preamble = R"(
    D=$PWD
    key() { ssh-keygen -q -t ed25519 -N "" -f "$1"; }
    config() { printf '%s\n' "$@" | cat - ssh_config >more && mv more ssh_config; }
    agent() { touch use-agent; SSH_AUTH_SOCK=$D/agent ssh-add -q "$@"; }
    host_key=$(cat host_key.pub)
)";

std::vector<Row> parity_rows() {
  return {
      {"nothing special", true, ""},
      {"a jump to an address", true, "config 'Host host2' 'ProxyJump 10.77.0.1'"},
      {"a jump with a user and a port", true, "config 'Host host2' 'ProxyJump root@10.77.0.1:22'"},
      {"two jumps", true, "config 'Host host2' 'ProxyJump host1,root@10.77.0.1'"},
      {"a jump that is down", false, "config 'Host host2' 'ProxyJump 10.77.0.1:23'"},
      {"an authority for host keys", true,
       R"(echo @cert-authority "10.77.0.*" $(cat "$AUTHORITY.pub") >known_hosts)",
       "HostCertificate CERTIFICATE"},
      {"KnownHostsCommand", true,
       R"(mv known_hosts listed; config "KnownHostsCommand /bin/cat $D/listed")"},
      {"a proxy that fills known_hosts", true,
       R"(mv known_hosts listed; config 'Host host1' "UserKnownHostsFile $D/listed" 'Host host2' \
            "ProxyCommand sh -c 'cp $D/listed $D/known_hosts; exec ssh -F $D/ssh_config -W %h:%p host1'")"},
      {"an entry with no port", true, "config 'Port 2200'", "ListenAddress 0.0.0.0:2200"},
      {"NoHostAuthenticationForLocalhost", true,
       "config 'Host host2' 'HostName 127.0.0.1' 'Port 2200' 'NoHostAuthenticationForLocalhost "
       "yes'"},
      {"a certificate on disk for a key in the agent", true,
       R"(key ca; key own; agent own; ssh-keygen -q -s ca -I me -n root own.pub; rm own
          echo cert-authority $(cat ca.pub) >user_key.pub; config "IdentityFile $D/own")"},
      {"a certificate beside its key", true,
       R"(key ca; key own; ssh-keygen -q -s ca -I me -n root own.pub
          echo cert-authority $(cat ca.pub) >user_key.pub; config "IdentityFile $D/own")"},
      {"the last of eight keys in the agent", true,
       "for n in 1 2 3 4 5 6 7; do key k$n; agent k$n; done; agent user_key"},
      {"a first key of a kind that is unknown", true,
       R"sh(umask 077; echo "not a key that libssh knows" >old; echo 'ssh-dss AAAA' >old.pub; config "IdentityFile $D/old")sh"},
      {"a variable in IdentityFile", true,
       R"(key home/own; cp home/own.pub user_key.pub; config 'IdentityFile ${HOME}/own')"},
      {"a key with no .pub", true,
       R"(key own; mv own.pub user_key.pub; config "IdentityFile $D/own")"},
      {"an underscore in HostKeyAlias", true,
       R"(echo "my_host $host_key" >known_hosts; config 'HostKeyAlias my_host')"},
      {"an underscore in HostName", true,
       R"(echo "my_host $host_key" >>known_hosts
          config 'Host host2' 'HostName my_host' "ProxyCommand ssh -F $D/ssh_config -W 10.77.0.2:22 host1")"},
      {"MaxSessions 1", true, "", "MaxSessions 1"},
      {"MaxSessions 1, with the agent", true, "agent user_key", "MaxSessions 1"},
      {"settings for interactive use", true,
       "config 'RequestTTY force' 'LogLevel QUIET' 'StdinNull yes'"},
      {"a revoked host key", false, R"(config "RevokedHostKeys $D/host_key.pub")"},
      {"a host key that known_hosts revokes", false,
       R"(echo "@revoked * $host_key" >>known_hosts)"},
      {"a negated pattern", false, R"(echo "10.77.0.*,!10.77.0.2 $host_key" >known_hosts)"},
      {"a kind of host key that is not allowed", false, "config 'HostKeyAlgorithms rsa-sha2-512'"},
      {"no key exchange in common", false, "config 'KexAlgorithms ecdh-sha2-nistp384'",
       "KexAlgorithms curve25519-sha256"},
      {"keys turned off", false, "config 'PubkeyAuthentication no'"},
      {"a key that others can read", false, "chmod 644 user_key"},
  };
}

TEST_CASE("Drover logs in exactly where ssh does") {
  need_namespaces();
  Row row = GENERATE(from_range(parity_rows()));
  INFO(row.name);
  const TemporaryDirectory keys;
  if (contains(row.sshd_settings, "CERTIFICATE")) {
    for (const char* name : {"ca", "host"}) {
      must_run({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys.path(name)});
    }
    must_run({"ssh-keygen", "-q", "-h", "-s", keys.path("ca"), "-I", "h", "-n", "10.77.0.2",
              keys.path("host.pub")});
    row.sshd_settings = strf("HostKey {0}\nHostCertificate {0}-cert.pub", keys.path("host"));
  }
  Cluster cluster({.sshd_settings = row.sshd_settings});
  const TemporaryDirectory& files = cluster.files();
  const Program agent({.argv = {"ssh-agent", "-D", "-a", files.path("agent")}});
  eventually("the agent listens", [&] { return path_exists(files.path("agent")); });
  must_run({"env", "--chdir", files.path(), "AUTHORITY=" + keys.path("ca"), "sh", "-ec",
            preamble + row.setup});
  if (path_exists(files.path("use-agent")))
    cluster.environment["SSH_AUTH_SOCK"] = files.path("agent");

  std::optional<Program> tunnel;
  if (contains(row.setup, "127.0.0.1")) {
    tunnel.emplace(
        Spawn{.argv = cluster.hub().enter() + Words{"ssh", "-F", files.path("ssh_config"), "-vNL",
                                                    "2200:10.77.0.2:22", "host1"}});
    eventually("the tunnel is up",
               [&] { return contains(tunnel->err(), "Entering interactive session"); });
  }

  // A graph to copy and results to fetch need a second stream beside the first.
  std::string body = "command.run = ['true']";
  if (contains(row.sshd_settings, "MaxSessions")) {
    const std::string graph = small_graph(cluster, 1);
    hide(cluster, graph);
    body = short_training(graph);
  }
  const Outcome outcome = cluster.drover({"launch", cluster.job_file(body, "hosts = ['host2']")});
  if (row.works) {
    check_success(cluster, outcome);
  } else {
    check_failure(cluster, outcome, {"unreachable", {}, "host2", 3});
  }
  CHECK_FALSE((row.name == "a key with no .pub" && path_exists(files.path("own.pub"))));

  // Last, since it may add to known_hosts.
  cluster.launcher = {"ssh", "-F", files.path("ssh_config"), "-o", "BatchMode=yes"};
  const Outcome plain = cluster.drover({"host2", "true"});
  INFO(plain.err);
  CHECK((plain.code == 0) == row.works);
}

TEST_CASE("With the user's ControlMaster auto, one job's end leaves another running") {
  need_namespaces();
  const Cluster cluster({.transport = GENERATE("ssh", "openssh")});
  cluster.configure_ssh(strf("ControlMaster auto\nControlPath {}/%h\nHost host2\nProxyJump host1",
                             cluster.files().path()));
  const std::string file =
      cluster.job_file(shell_job(R"(exec "$MISBEHAVE" say=ready await=$DROVER_JOB)"));
  std::vector<std::pair<Program, std::string>> jobs;
  for (int count = 0; count < 2; ++count) {
    Program job = cluster.start({"launch", file});
    await_output(job, "[trainer-1] ready");
    jobs.emplace_back(std::move(job), cluster.status()["job"]);
  }
  for (auto& [job, id] : jobs) {
    cluster.files().write(id, "");
    const Outcome outcome = job.wait();
    INFO(outcome.err);
    CHECK(outcome.code == 0);
  }
  await_nothing_left(cluster);
}

}  // namespace
}  // namespace drover::testing
