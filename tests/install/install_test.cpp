#include <catch2/generators/catch_generators.hpp>

#include "base/text.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

TEST_CASE(
    "An installation that has been moved runs the demo, with the checkout and its environment "
    "gone") {
  need_namespaces();
  Cluster cluster({.transport = "local"});
  const std::string prefix = use_installation(cluster);
  cluster.environment["PATH"] = "/usr/bin:/bin";
  cluster.launcher =
      Words{"unshare",
            "--mount",
            "sh",
            "-ec",
            R"(mount -t tmpfs none "$0"; mount -t tmpfs none "$1"; shift; exec "$@")",
            fs::path(must(tool("cmake"))).parent_path().parent_path(),
            source_path("")} +
      cluster.launcher;
  check_success(cluster, cluster.drover({"demo"}));
  CHECK(cluster.status()["result"]["test"] > 0.9);
  CHECK(read_file(cluster.files().path("drover-demo/demo.toml")) ==
        read_file(source_path("configs/demo.toml")));

  for (const char* file :
       {"man/man1/drover.1", "man/man5/drover.toml.5", "man/man8/drover-supervisor.8",
        "bash-completion/completions/drover", "zsh/site-functions/_drover", "doc/drover/LICENSE",
        "doc/drover/licenses/libssh", "doc/drover/licenses/libtorch",
        "doc/drover/configs/sage.toml"}) {
    CAPTURE(file);
    CHECK(tree_bytes(prefix + "/share/" + file) > 0);
  }
  CHECK_THAT(read_file(prefix + "/share/doc/drover/NOTICES.md"),
             has("| libgrpc |") && has("| asio |") && !has("not known"));
  for (const std::string& program : list_directory(prefix + "/bin")) {
    CHECK_THAT(must_run({"readelf", "--dynamic", fs::path(prefix) / "bin" / program}),
               !has(source_path("")));
    // An empty entry in an rpath is the current directory.
    CHECK_THAT(must_run({"readelf", "--dynamic", built(program)}),
               !has("::") && !has(":]") && !has("[:"));
  }
}

TEST_CASE("Bash and zsh complete commands, flags and jobs") {
  const std::string shell = GENERATE("bash", "zsh");
  need(tool(shell).has_value(), shell);
  Cluster cluster({.transport = "local"});
  cluster.drover({"launch", cluster.job_file("command.run = 'true'")});
  const std::string job = cluster.status()["job"];
  cluster.environment["PATH"].insert(0, fs::path(built("drover")).parent_path().native() + ":");
  const std::string script = source_path("launcher/completions/drover." + shell);
  if (shell == "bash") {
    cluster.launcher = {
        "bash", "--norc", "-c",
        R"(source "$0"; COMP_WORDS=(drover $1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
      _drover drover "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}")",
        script};
  } else {
    // zsh completes only at a terminal. Each line shows what the tab has made of it.
    make_directories(cluster.files().path("functions"));
    fs::copy_file(script, cluster.files().path("functions/_drover"));
    cluster.launcher = {"zsh", "-fc", R"zsh(zmodload zsh/zpty; zpty z zsh -fi
      zpty -w z 'fpath=($PWD/functions $fpath); autoload compinit; compinit -uD; show() { print -r -- "$BUFFER>>"">" }; zle -N show; bindkey "^G" show; echo "rea""dy"'
      zpty -r z line '*ready*'; zpty -wn z "drover $1"$'\t\a'; zpty -r z line '*>>>*'; print -r -- $line)zsh",
                        "zsh"};
  }
  for (const auto& [typed, completed] :
       std::vector<std::pair<std::string, std::string>>{{"rep", "report"},
                                                        {"launch --res", "--resume"},
                                                        {"partition --undi", "--undirected"},
                                                        {"dgl --part", "--part_config"},
                                                        {"--vers", "--version"},
                                                        {"launch --resume au", "auto"},
                                                        {"logs -f job-", job}}) {
    CHECK_THAT(cluster.drover({typed}).out, has(completed));
  }
}

}  // namespace
}  // namespace drover::testing
