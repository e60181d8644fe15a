#include <catch2/generators/catch_generators.hpp>

#include "tests/cluster/drill.hpp"

namespace drover::testing {
namespace {

Outcome launch_true(const Cluster& cluster) {
  return cluster.drover({"launch", cluster.job_file("command.run = ['true']")});
}

size_t count(std::string_view text, std::string_view piece) {
  return static_cast<size_t>(std::ranges::count_if(
      lines(text), [&](std::string_view line) { return contains(line, piece); }));
}

std::string new_key(const Cluster& cluster, const std::string& name,
                    const std::string& passphrase = "") {
  must_run(
      {"ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", cluster.files().path(name)});
  return read_file(cluster.files().path(name + ".pub"));
}

TEST_CASE("Hosts that share a home get one supervisor, over one connection each", "[control]") {
  const Cluster cluster({.hosts = 4});
  check_success(cluster, launch_true(cluster));
  const std::string bin = cluster.files().path("home/.cache/drover/bin/");
  REQUIRE(list_directory(bin).size() == 1);
  for (int host = 1; host <= 4; ++host) {
    CHECK(count(cluster.host(host).sshd_log(), "Accepted publickey") == 1);
  }

  const std::string installed = bin + list_directory(bin)[0];
  const std::string whole = read_file(installed);
  SECTION("It is not uploaded again") {
    const auto written = fs::last_write_time(installed);
    check_success(cluster, launch_true(cluster));
    CHECK(fs::last_write_time(installed) == written);
  }
  SECTION("One that was cut short, or is another build, is replaced") {
    write_file(installed, GENERATE(true, false) ? whole.substr(0, 5000) : whole + "another build");
    fs::permissions(installed, fs::perms::owner_all);
    check_success(cluster, launch_true(cluster));
    CHECK((read_file(installed) == whole));
  }
}

TEST_CASE("A login shell that prints things does not disturb the launcher", "[control]") {
  const Cluster cluster(
      {.sshd_settings =
           R"(ForceCommand printf 'Welcome!\n\001\377'; seq 50000; echo motd >&2; eval "$SSH_ORIGINAL_COMMAND")"});
  const Outcome outcome = launch_true(cluster);
  check_success(cluster, outcome);
  CHECK_THAT(outcome.out + outcome.err, !has("Welcome"));
}

TEST_CASE(
    "An unknown host key is refused with the remedy, unless the configuration accepts new ones",
    "[control]") {
  const Cluster cluster;
  cluster.files().write("known_hosts", "# none yet");
  CHECK_THAT(
      check_failure(cluster, launch_true(cluster), {"unreachable", {}, "host1", 3}),
      has("host[1-2]: its host key is not in known_hosts") && has("log in once with `ssh -F"));
  CHECK(count(cluster.host(1).sshd_log(), "Accepted") == 0);

  cluster.configure_ssh("StrictHostKeyChecking accept-new");
  check_success(cluster, launch_true(cluster));
  cluster.configure_ssh("StrictHostKeyChecking yes");
  check_success(cluster, launch_true(cluster));
}

TEST_CASE("A changed or revoked host key is refused, whatever the configuration says",
          "[control]") {
  const Cluster cluster({.hosts = 1});
  cluster.configure_ssh("StrictHostKeyChecking no");
  const std::string known = read_file(cluster.files().path("known_hosts"));
  cluster.files().write("known_hosts", strf("{} {}", words(known)[0], new_key(cluster, "other")));
  CHECK_THAT(check_failure(cluster, launch_true(cluster), {"unreachable", {}, "host1", 3}),
             has("has changed") && has("ssh-keygen -R"));
  cluster.files().write("known_hosts", known + "@revoked " + known);
  CHECK_THAT(check_failure(cluster, launch_true(cluster), {"unreachable", {}, "host1", 3}),
             has("revoked"));
}

TEST_CASE("Host keys are found when hashed, under an alias, and in a second file", "[control]") {
  const Cluster cluster;
  must_run({"ssh-keygen", "-q", "-H", "-f", cluster.files().path("known_hosts")});
  const std::string second = cluster.files().write(
      "more hosts", "junk line here\r\nsecond " + read_file(cluster.files().path("host_key.pub")));
  cluster.configure_ssh(
      strf("Host host2\nHostKeyAlias second\nUserKnownHostsFile /dev/null \"{}\"", second));
  check_success(cluster, launch_true(cluster));
}

TEST_CASE("A failed login is reported and never retried", "[control]") {
  const Cluster cluster({.hosts = 1});
  cluster.files().write("user_key.pub", new_key(cluster, "other"));
  CHECK_THAT(check_failure(cluster, launch_true(cluster), {"unreachable", {}, "host1", 3}),
             has("no key was accepted") && has("ssh-agent"));
  eventually("sshd logs it",
             [&] { return count(cluster.host(1).sshd_log(), "authenticating user") > 0; });
  CHECK(count(cluster.host(1).sshd_log(), "authenticating user") == 1);
}

TEST_CASE("A key that only the agent can use is used", "[control]") {
  Cluster cluster({.hosts = 1});
  const std::string socket = cluster.files().path("agent");
  const Program agent({.argv = {"ssh-agent", "-D", "-a", socket}});
  eventually("the agent listens", [&] { return path_exists(socket); });
  must_run({"env", "SSH_AUTH_SOCK=" + socket, "ssh-add", cluster.files().path("user_key")});
  must_run({"ssh-keygen", "-q", "-p", "-P", "", "-N", "a passphrase", "-f",
            cluster.files().path("user_key")});

  CHECK(launch_true(cluster).code == 3);
  cluster.environment["SSH_AUTH_SOCK"] = socket;
  check_success(cluster, launch_true(cluster));
}

TEST_CASE("ProxyJump and ProxyCommand lead to a host that the launcher cannot reach", "[control]") {
  need_namespaces();
  const Cluster cluster;
  cluster.host(2).drop_packets("ip saddr 10.77.0.254");
  const std::string command =
      "ProxyCommand ssh -F " + cluster.files().path("ssh_config") + " -W %h:%p host1";
  cluster.configure_ssh("Host host2\n" +
                        (GENERATE(true, false) ? "ProxyJump root@host1:22" : command));
  check_success(cluster, launch_true(cluster));
  CHECK_THAT(cluster.host(2).sshd_log(), has("from 10.77.0.1 "));
}

TEST_CASE("Connections that a busy sshd drops are tried again", "[control]") {
  const Cluster cluster({.hosts = 1, .sshd_settings = "MaxStartups 2"});
  cluster.configure_ssh(
      strf("Host alias*\nHostName {}\nPort {}", cluster.host(1).address(), cluster.host(1).port()));
  check_success(cluster, cluster.drover({"launch", cluster.job_file("command.run = ['true']",
                                                                    "hosts = ['alias[1-8]']")}));
  CHECK_THAT(cluster.host(1).sshd_log(), has("drop connection"));
}

TEST_CASE("A host that is unreachable at the start is named, and the others are left clean",
          "[control]") {
  need_namespaces();
  const Cluster cluster({.hosts = 3});
  cluster.configure_ssh("ConnectTimeout 8\nHost host3\nPort 2222");
  cluster.host(2).set_link(false);
  CHECK_THAT(check_failure(cluster, launch_true(cluster), {"unreachable", {}, "host2", 3}),
             has("cannot connect to host2") && has("host3: port 2222: connection refused"));
}

TEST_CASE("A scratch directory that is full or cannot be written is named", "[control]") {
  need_namespaces();
  const Cluster cluster({.hosts = 1});
  const std::string scratch = cluster.files().path("it's a scratch");
  const std::string file =
      cluster.job_file("command.run = ['true']", strf("scratch = \"{}\"", scratch));
  check_success(cluster, cluster.drover({"launch", file}));
  cluster.host(1).shell("mount -t tmpfs -o size=64k none " + shell_quote(scratch));
  CHECK_THAT(
      check_failure(cluster, cluster.drover({"launch", file}), {"disk-full", {}, "host1", 3}),
      has("No space left"));
  cluster.host(1).shell("mount -t tmpfs -o ro none " + shell_quote(scratch));
  CHECK_THAT(
      check_failure(cluster, cluster.drover({"launch", file}), {"preflight", {}, "host1", 3}),
      has("Read-only") && has("cluster.scratch"));
}

}  // namespace
}  // namespace drover::testing
