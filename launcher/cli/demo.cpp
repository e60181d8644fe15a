#include "base/exit_code.hpp"
#include "base/format.hpp"
#include "base/process.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "demo_file.hpp"
#include "launcher/bundle/runtime.hpp"
#include "launcher/cli/commands.hpp"

namespace drover::launcher {
namespace {

/// Runs drover-graph, and returns its exit code.
int run_graph_command(std::vector<std::string> argv) {
  argv.insert(argv.begin(), graph_program());
  return wait_for_exit(spawn({.argv = std::move(argv)})).code.value_or(exit_code::failed);
}

}  // namespace

int demo_command(const std::string& directory) {
  find_runtime(Config());  // An installation that cannot train says so before it writes anything.
  const fs::path folder = fs::absolute(directory);
  const std::string raw = folder / "data/demo-raw";
  const std::string graph = folder / "data/demo";
  int code = exit_code::succeeded;
  if (!path_exists(raw)) code = run_graph_command({"generate", "--nodes", "50000", "--out", raw});
  if (code == exit_code::succeeded && !path_exists(graph)) {
    code = run_graph_command({"partition", raw, "--parts", "2", "--undirected", "--out", graph});
  }
  if (code != exit_code::succeeded) return code;

  const std::string file = fs::path(directory) / "demo.toml";
  if (!path_exists(file)) write_file(fs::absolute(file), demo_file);
  show(2, strf("drover: launching {}\n", printable(file)));
  return launch_command({.path = file}, false, "");
}

}  // namespace drover::launcher
