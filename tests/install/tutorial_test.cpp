// The commands of docs/tutorial.md, as a reader would paste them.

#include <regex>

#include "base/text.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

/// A block of commands, and what the page shows of their output.
struct TutorialStep {
  std::string commands;
  std::string shown;
};

std::vector<TutorialStep> read_tutorial() {
  const std::string page = read_file(source_path("docs/tutorial.md"));
  std::vector<TutorialStep> steps;
  std::string* block = nullptr;
  for (const std::string_view line : lines(page)) {
    if (line == "```sh") {
      block = &steps.emplace_back().commands;
    } else if (line == "```text") {
      block = &steps.back().shown;
    } else if (line == "```") {
      block = nullptr;
    } else if (block != nullptr) {
      *block += strf("{}\n", line);
    }
  }
  return steps;
}

/// Leaves out what differs from run to run: figures, ids, paths, the widths of columns, and
/// the samplers, whose number goes by the cores.
std::string wording_of(std::string_view text) {
  static const std::regex varying(R"([^\s,]*[0-9/][^\s,]*|\b([KMG]i)?B\b|samplers?|[\s,])");
  return std::regex_replace(std::string(text), varying, "");
}

/// Runs all steps in one shell, and returns each one's output.
Words follow(Cluster& cluster, std::span<const TutorialStep> steps) {
  std::string script = R"(exec 2>&1; ssh() { command ssh -F "$DROVER_SSH_CONFIG" "$@"; })";
  script +=
      strf("\nPATH={}:$PATH\n", shell_quote(fs::path(built("drover")).parent_path().native()));
  for (const TutorialStep& step : steps) script += step.commands + "printf '\\f'\n";
  Spawn shell = cluster.command({});
  shell.argv.back() = "bash";
  shell.argv = shell.argv + Words{"-e", "-c", script};
  const Outcome outcome = Program(shell).wait();
  INFO(outcome.out);
  REQUIRE(outcome.code == 0);
  const auto outputs = split(outcome.out, '\f');
  return {outputs.begin(), outputs.end()};
}

TEST_CASE("The tutorial's commands run on two hosts, and print what it shows") {
  Cluster cluster;
  cluster.directory = cluster.files().path("tutorial");
  make_directories(cluster.directory);
  hide(cluster, cluster.directory);
  const std::vector<TutorialStep> steps = read_tutorial();
  const Words outputs = follow(cluster, steps);
  await_nothing_left(cluster);

  for (size_t at = 0; at < steps.size(); ++at) {
    INFO(steps[at].commands << outputs.at(at));
    for (const std::string_view line : lines(steps[at].shown)) {
      // A verdict's "then" counts the processes that were stopped before they noticed a loss.
      if (line == "..." || line.starts_with("  then")) continue;
      CHECK_THAT(wording_of(outputs.at(at)), has(wording_of(line)));
    }
  }
  const Json resumed = cluster.status();
  CHECK(resumed["attempts"][0]["resumed_step"] > 0);
  CHECK(resumed["result"]["test"] > 0.7);
  CHECK(lines(read_file(cluster.directory + "/friends/predicted/predictions.csv")).size() ==
        100'001);
}

}  // namespace
}  // namespace drover::testing
