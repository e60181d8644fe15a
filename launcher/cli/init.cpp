// `init` writes a cluster file to begin with.

#include "base/document.hpp"
#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "base/files.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "catalog/settings_text.hpp"
#include "dist-runtime/graph/manifest.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/config/hosts.hpp"

namespace drover::launcher {
namespace {

constexpr std::string_view opening =
    R"(# A cluster file for `drover launch`. `man drover.toml` has every key.
# Relative paths start at this file. A key that is commented out shows its default, or an example.

[job]
# name = "my-job"                 # by default this file's name
# restarts = 0                    # how often a job that fails begins again
# sync = "auto"                   # hosts that lack this folder get a snapshot of it; true for all
# setup = "source ~/env.sh"       # bash, run first on each host; its environment is kept

[cluster]
)";

constexpr std::string_view this_machine =
    R"(# To run over SSH, name your hosts, as in ["gpu[1-4]", "me@gpu9:2222"], and remove the transport.
hosts = ["here"]
transport = "local"               # or "ssh", "openssh" or "slurm"
)";

constexpr std::string_view cluster_keys =
    R"(# coordinator = "login1"          # runs the launcher there, so that the job outlives this machine
# scratch = "~/.cache/drover"     # on each host, for the copies that Drover sends there
# network = "10.1.0.0/16"         # for data; by default an address that all hosts can reach

[roles]
# trainers = 1                    # on each host; by default one for each GPU
# threads = 4                     # for each trainer; by default from the host's cores
)";

constexpr std::string_view graph_keys =
    R"(# cache = "auto"                  # memory on each host for other hosts' nodes: "off", or a size
)";

constexpr std::string_view closing = R"(
[timeouts]
# host = "10s"                    # of silence, before a host counts as lost
# stall = "10m"                   # without progress; by default "auto"

[env]
# NCCL_DEBUG = "WARN"
)";

std::string compose(const InitRequest& request, const fs::path& directory) {
  std::string text(opening);
  if (request.hosts.empty()) {
    text += this_machine;
  } else {
    parse_hosts(request.hosts);  // Refuses the hosts that a launch would refuse.
    // A comma within brackets separates numbers, not hosts.
    const auto patterns = contains(request.hosts, "[")
                              ? std::vector<std::string_view>{request.hosts}
                              : split(request.hosts, ',');
    std::vector<std::string> quoted;
    for (const std::string_view pattern : patterns) {
      if (!trim(pattern).empty()) quoted.push_back(toml_string(trim(pattern)));
    }
    text += strf("hosts = [{}]\n", join(quoted, ", "));
    text += "# transport = \"ssh\"               # or \"openssh\", \"slurm\" or \"local\"\n";
  }
  text += cluster_keys;
  if (!request.graph.empty()) {
    const fs::path graph = request.graph;
    text +=
        "# samplers = 1                    # for each trainer; the built-in one gets more with "
        "spare cores\n";
    text += strf(
        "\n[graph]\n# Made by `drover partition`.\npath = {}\n",
        toml_string((graph.is_absolute() ? graph : fs::proximate(fs::absolute(graph), directory))
                        .native()));
    text += graph_keys;
  }
  if (request.command.empty()) {
    text += "\n[train]\n" + catalog::settings_for_init();
  } else {
    text +=
        strf("\n[command]\n# Started once for each trainer, with torchrun's variables.\nrun = {}\n",
             toml_string(request.command));
  }
  return text += closing;
}

}  // namespace

int init_command(InitRequest request) {
  if (request.graph.empty() && request.command.empty()) request.graph = "data/graph";
  const fs::path file = fs::absolute(request.file);
  const std::string text = compose(request, file.parent_path());
  if (request.file == "-") {
    write_all(1, text, "to stdout");
    return exit_code::succeeded;
  }
  if (fs::is_directory(file)) fail("{} is a directory; name a file", request.file);
  if (path_exists(file) && !request.force)
    fail("{} is already there; --force replaces it", request.file);
  write_file(file, text);
  show(2, strf("drover: wrote {0}; `drover check {0}` tries its hosts, and `drover launch {0}` "
               "runs it\n",
               printable(shell_quote((request.file.starts_with('-') ? "./" : "") + request.file))));
  if (!request.graph.empty() && !path_exists(graph::manifest_path(request.graph))) {
    show(2, strf("drover: first make the graph, with `drover partition INPUT --parts N --out {}`, "
                 "or set graph.path to one\n",
                 printable(shell_quote(request.graph))));
  }
  return exit_code::succeeded;
}

}  // namespace drover::launcher
