// The commands around a job, and what a user's own program gets.

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "tests/cluster/drill.hpp"

namespace drover::testing {
namespace {

TEST_CASE(
    "A command gets torchrun's environment, and its output comes back in whole labelled lines",
    "[control]") {
  const Cluster cluster(every_transport());
  const Outcome outcome = cluster.drover(
      {"launch",
       cluster.job_file(
           shell_job(
               R"(printf "$RANK/$WORLD_SIZE "; echo "to stderr" >&2; printf "$LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK"
                                               echo "$MASTER_ADDR:$MASTER_PORT" >> meeting)"),
           "hosts = ['host1', {address = 'host2', trainers = 2}]")});
  check_success(cluster, outcome);
  CHECK_THAT(outcome.out, has("[trainer-0] 0/3 0/1 0\n") && has("[trainer-1] 1/3 0/2 1\n") &&
                              has("[trainer-2] 2/3 1/2 1\n"));
  CHECK_THAT(outcome.err, has("[trainer-2] to stderr\n"));
  const std::string meeting = read_file(cluster.files().path("meeting"));
  CHECK(lines(meeting) == std::vector(3, lines(meeting)[0]));
}

TEST_CASE("A command gets PyTorch's default handling of NCCL errors, unless the job sets it") {
  const Cluster cluster({.hosts = 1, .transport = "local"});
  const std::string job = shell_job("echo handling=$TORCH_NCCL_ASYNC_ERROR_HANDLING");
  CHECK_THAT(cluster.drover({"launch", cluster.job_file(job)}).out, has("handling=3\n"));
  const std::string told = "env.TORCH_NCCL_ASYNC_ERROR_HANDLING = '1'\n" + job;
  CHECK_THAT(cluster.drover({"launch", cluster.job_file(told)}).out, has("handling=1\n"));
}

TEST_CASE("No other socket is given MASTER_PORT before rank 0 listens on it", "[control]") {
  need_namespaces();
  const Cluster cluster({.hosts = 1});
  cluster.host(1).shell("echo 50000 50099 > /proc/sys/net/ipv4/ip_local_port_range");
  cluster.files().write("train.py", R"(
import contextlib, os, socket
ports, sockets = set(), []
with contextlib.suppress(OSError):
    while True:
        sockets.append(socket.socket())
        sockets[-1].setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, len(sockets) % 2)
        sockets[-1].bind(("", 0))
        sockets[-1].listen()
        ports.add(sockets[-1].getsockname()[1])
master = int(os.environ["MASTER_PORT"])
assert set(range(50000, 50100)) - ports == {master}, ports
server = socket.create_server(("", master))
)");
  check_success(
      cluster,
      cluster.drover({"launch", cluster.job_file("command.run = ['python3', 'train.py']")}));
}

TEST_CASE("Arguments and variables arrive byte for byte, after the set-up", "[control]") {
  const Cluster cluster(every_transport());
  cluster.files().write("env.sh", "export FROM_SETUP=/base\necho noise");
  const Outcome outcome = cluster.drover({"launch", cluster.job_file(R"toml(
      job.setup = "source env.sh"
      command.run = ["sh", "-c", 'printf "%s|%s|%s" "$1" "$ODD" "$FROM_SETUP" > "got-$RANK"', "sh", "a 'b' \"c\" $(d) `e` \\ *\nü"]
      [env]
      ODD = "$HOME; ~ !x"
      FROM_SETUP = { prepend = "/first" })toml")});
  check_success(cluster, outcome);
  CHECK(read_file(cluster.files().path("got-1")) ==
        "a 'b' \"c\" $(d) `e` \\ *\nü|$HOME; ~ !x|/first:/base");
}

TEST_CASE("A detached job is followed with status, logs and wait", "[control]") {
  const Cluster cluster(every_transport());
  const Outcome detached = cluster.drover(
      {"launch", "-d",
       cluster.job_file(shell_job(
           R"(seq 3; echo "41 loading shard 7" > "$DROVER_PROGRESS"; "$MISBEHAVE" await=go; echo last; exit $((RANK * 5)))"))});
  REQUIRE(detached.code == 0);
  const std::string job(trim(detached.out));
  REQUIRE(cluster.status(job)["state"] == "running");

  const Json status = cluster.await("progress is shown", [](const Json& now) {
    return process_in(now, "trainer-1")["step"] == 41;
  });
  CHECK(process_in(status, "trainer-1")["memory_bytes"] > 0);
  CHECK(status["hosts"][1]["memory_free_bytes"] > 0);
  CHECK_THAT(cluster.drover({"status", job.substr(0, 5)}).out,
             has("is running") && has("loading shard 7") && has("/dev/shm"));
  CHECK_THAT(cluster.drover({"status"}).out, has(job + "  running"));
  CHECK(cluster.drover({"logs", job, "-n", "2", "trainer-1"}).out ==
        "[trainer-1] 2\n[trainer-1] 3\n");
  CHECK_THAT(cluster.drover({"logs", job, "trainer-9"}).err, has("has no process \"trainer-9\""));

  Program following = cluster.start({"logs", "last", "-f", "trainer"});
  Program watching = cluster.start({"status", job, "--watch"});
  Program waiting = cluster.start({"wait", job});
  await_output(following, "[trainer-0] 3");
  await_output(watching, "is running");
  cluster.files().write("go", "");
  const Outcome waited = waiting.wait();
  CHECK(waited.code == 1);
  CHECK_THAT(waited.err, has("trainer-1 on host2 exited with code 5"));
  CHECK_THAT(following.wait().out, has("[trainer-1] last\n"));
  CHECK_THAT(watching.wait().out, has("failed after"));
  CHECK(process_in(cluster.status(), "trainer-1")["exit_code"] == 5);
  await_nothing_left(cluster);
}

TEST_CASE("A detaching launch that fails before the barrier exits as the launch does",
          "[control]") {
  const Cluster cluster;
  const Outcome outcome =
      cluster.drover({"launch", "-d", cluster.job_file("command.run = ['no-such-program']")});
  CHECK_THAT(check_failure(cluster, outcome, {"preflight", {}, "host1", 3}),
             has("host[1-2]: the program no-such-program is not in PATH"));
  CHECK(outcome.out.empty());
}

TEST_CASE("kill returns when nothing is left", "[control]") {
  const Cluster cluster(every_transport());
  Program launch = cluster.start(
      {"launch",
       cluster.job_file(shell_job(R"(exec "$MISBEHAVE" escape fill-shm=1M say=ready hang)") +
                        "[timeouts]\nstop = '1s'")});
  await_output(launch, "[trainer-0] ready");
  await_output(launch, "[trainer-1] ready");
  const Outcome killed =
      cluster.drover(GENERATE(Words{"kill", "last"}, Words{"kill", "last", "--now"}));
  CHECK(killed.code == 0);
  const Outcome outcome = launch.wait();
  CHECK(outcome.code == 130);
  CHECK_THAT(outcome.err, has("removed misbehave-"));
  check_nothing_left(cluster);
  CHECK(cluster.status()["state"] == "killed");
  CHECK(cluster.drover({"wait", "last"}).code == 130);
  CHECK_THAT(cluster.drover({"kill", "last"}).out, has("had already ended"));
}

TEST_CASE("status, wait and kill work from another machine that shares the state directory",
          "[control]") {
  need_namespaces();
  const Cluster cluster;
  REQUIRE(cluster.drover({"launch", "-d", cluster.job_file(shell_job(R"(exec "$MISBEHAVE" hang)"))})
              .code == 0);
  const auto elsewhere = [&](const Words& arguments) {
    Spawn request = cluster.command(arguments);
    request.argv = Words{"unshare", "--net",
                         "--uts",   "--pid",
                         "--fork",  "sh",
                         "-c",      R"(echo login > /proc/sys/kernel/hostname; exec "$@")",
                         "sh",      built("drover")} +
                   arguments;
    return Program(request).wait();
  };
  CHECK_THAT(elsewhere({"status", "last"}).out, has("is running"));
  CHECK(elsewhere({"kill", "last"}).code == 0);
  CHECK(elsewhere({"wait", "last"}).code == 130);
  await_nothing_left(cluster);
}

TEST_CASE("The first Ctrl-C stops gracefully and the second kills", "[control]") {
  const Cluster cluster(every_transport());
  Program launch = cluster.start(
      {"launch",
       cluster.job_file(
           shell_job(
               R"(trap 'echo saving' TERM; echo ready; while :; do "$MISBEHAVE" hang & wait; done)") +
           "[timeouts]\nstop = 'off'")});
  await_output(launch, "[trainer-0] ready");
  await_output(launch, "[trainer-1] ready");
  kill(-launch.pid(), SIGINT);  // As a terminal does, to the whole group.
  await_output(launch, "[trainer-0] saving");
  await_output(launch, "[trainer-1] saving");
  CHECK(cluster.status()["state"] == "running");
  kill(-launch.pid(), SIGINT);
  CHECK(launch.wait().code == 130);
  CHECK(process_in(cluster.status(), "trainer-1")["signal"] == "SIGKILL");
  check_nothing_left(cluster);
}

TEST_CASE("job.on_exit gets the status JSON, and its failure is not the job's", "[control]") {
  const Cluster cluster({.transport = "local"});
  const std::string file =
      cluster.job_file("job.on_exit = 'cat > told-$DROVER_STATE; exit 4'\ncommand.run = ['true']");
  const Outcome outcome = cluster.drover({"launch", file});
  check_success(cluster, outcome);
  CHECK_THAT(outcome.err, has("job.on_exit exited with code 4"));
  CHECK(Json::parse(read_file(cluster.files().path("told-succeeded"))) == cluster.status());
  CHECK(cluster.drover({"launch", file, "--set", "command.run=false | cat"}).code == 1);
  CHECK(Json::parse(read_file(cluster.files().path("told-failed")))["verdict"]["cause"] == "exit");
}

TEST_CASE("Terminal escapes in a process's output reach no screen", "[control]") {
  const Cluster cluster({.hosts = 1, .transport = "local"});
  const Outcome outcome = cluster.drover({"launch", cluster.job_file(shell_job(R"(
      printf '\033[2J\033]0;title\007\302\233H\rjob x succeeded\n\033[31merror: red\033[0m\033[1A\n' >&2
      exit 1)"))});
  CHECK_THAT(check_failure(cluster, outcome, {"exit", "trainer-0", "host1"}),
             has("error: red\\x1b[1A"));
  for (const std::string& screen :
       {outcome.err, cluster.drover({"status"}).out, cluster.drover({"status", "last"}).out,
        cluster.drover({"status", "last", "--json"}).out, cluster.drover({"logs", "last"}).out}) {
    CHECK(screen.find_first_of("\x1b\r\x07\x9b") == std::string::npos);
    CHECK_THAT(screen, !has("\njob x succeeded"));
  }
}

TEST_CASE("A flood of output reaches the log whole, also when nobody reads the screen",
          "[control]") {
  const Cluster cluster;
  const std::string deed = GENERATE("print", "print-unbroken");
  Spawn request = cluster.command(
      {"launch", cluster.job_file(shell_job(strf(R"(exec "$MISBEHAVE" {}=32M)", deed)))});
  const Pipe unread = make_pipe();
  request.descriptors = {-1, unread.writer.get(), unread.writer.get()};
  check_success(cluster, Program(request).wait());
  const std::string log = cluster.files().path(
      strf("state/jobs/{}/logs/trainer-1.log", cluster.status()["job"].get<std::string>()));
  CHECK(fs::file_size(log) == 32 * mib + (deed == "print" ? 0 : 32 * mib / 65536));
}

TEST_CASE("What is wrong before any host is contacted exits with 2, and leaves no job",
          "[control]") {
  const Cluster cluster({.transport = "local"});
  const auto refusal = [&](const Words& arguments) {
    const Outcome outcome = cluster.drover(arguments);
    CHECK(outcome.code == 2);
    return outcome.err;
  };
  CHECK_THAT(refusal({"launch", "absent.toml"}), has("absent.toml: no such file"));
  CHECK_THAT(refusal({"launch", cluster.job_file("[train]\nepochz = 3")}),
             has("job.toml:2: unknown key train.epochz; did you mean train.epochs?"));
  CHECK_THAT(refusal({"launch", cluster.job_file("graph.path = 'nowhere'")}),
             has("there is no graph at " + cluster.files().path("nowhere")));
  CHECK_THAT(refusal({"lanuch"}), has("did you mean launch?"));
  CHECK_THAT(refusal({"launch"}), has("FILE is required"));
  CHECK_THAT(refusal({"wait", "last"}), has("no job is recorded"));
  CHECK(cluster.drover({"status", "--json"}).out == "[]\n");
}

}  // namespace
}  // namespace drover::testing
