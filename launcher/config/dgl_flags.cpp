// Not CLI11: these flags follow Python's argparse, where a list takes every word up to the next
// flag, and where GraphStorm's modules hand the flags that they do not know to their script.

#include "launcher/config/dgl_flags.hpp"

#include <algorithm>
#include <map>

#include "base/document.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "launcher/config/graphstorm.hpp"
#include "launcher/record/reader.hpp"

namespace drover::launcher {

const char* const dgl_usage =
    R"(usage: drover dgl FLAGS "COMMAND"            in place of DGL's tools/launch.py
       drover dgl FLAGS SCRIPT [ARGUMENT]...  in place of GraphStorm's graphstorm.run.launch
       drover dgl -m MODULE FLAGS             in place of python3 -m graphstorm.run.gs_...

Each flag may be spelled with "_" or with "-".
  --workspace DIR          the working directory on every host; by default this one
  --num_trainers N         per host
  --num_servers N          per host; by default 1
  --num_samplers N         per trainer; by default 0
  --part_config FILE       the partition's JSON, from the workspace
  --ip_config FILE         ADDRESS [PORT] for each part, from the workspace
  --num_omp_threads N      per trainer; by default half of each host's cores, shared out
  --num_server_threads N   by default 1
  --graph_format FORMATS   csc, csr or coo, with commas; by default csc
  --ssh_port N, --ssh_username NAME
  --extra_envs NAME=VALUE...   expanded by a shell on each host
  --python PROGRAM         for a SCRIPT or a MODULE; by default python3
  --inference, --lm-encoder-only   choose among a MODULE's scripts
  --do-nid-remap false     leave out the remapping of node ids after a SCRIPT or a MODULE
  --with-shared-fs BOOL, --output-chunk-size N, --preserve-input BOOL   for the remapping
  --on HOST                run the launcher on that host, so that the job outlives this machine
  --set KEY=VALUE          any key of the cluster file
  -d, --detach             print the job's id, and detach once all clients are connected
  --print-config           print the equivalent cluster file, and run nothing
)";

namespace {

using Words = std::vector<std::string>;

/// Flags that take a number, and the key that each sets.
const std::map<std::string, std::string>& number_flags() {
  static const std::map<std::string, std::string> flags = {
      {"num-trainers", "roles.trainers"}, {"num-servers", "roles.servers"},
      {"num-samplers", "roles.samplers"}, {"num-omp-threads", "roles.threads"},
      {"ssh-port", "cluster.ssh_port"},   {"num-server-threads", "command.server_threads"}};
  return flags;
}

Words flags_with_values() {
  Words flags{"workspace",
              "part-config",
              "ip-config",
              "graph-format",
              "ssh-username",
              "python",
              "set",
              "extra-envs",
              "do-nid-remap",
              "verbose",
              "output-chunk-size",
              "preserve-input",
              "with-shared-fs",
              "on"};
  for (const auto& [flag, key] : number_flags()) flags.push_back(flag);
  return flags;
}

struct Flags {
  std::map<std::string, Words> given;
  std::string module;  ///< One of GraphStorm's launchers that has scripts of its own.
  Words rest;          ///< The command; or the script and its arguments; or a module's arguments.
  bool script = false;

  bool has(const std::string& flag) const { return given.contains(flag); }
  std::string value(const std::string& flag, const std::string& otherwise = "") const {
    return has(flag) ? given.at(flag).back() : otherwise;
  }
  /// Reads a boolean flag as GraphStorm does.
  bool truth(const std::string& flag) const {
    const std::string text = lowercase(value(flag, "true"));
    return text == "true" || text == "1";
  }
  bool graphstorm() const { return script || !module.empty(); }
  Words values(const std::string& flag) const { return has(flag) ? given.at(flag) : Words(); }
};

bool is_assignment(std::string_view word) {
  const size_t equals = word.find('=');
  return equals != std::string_view::npos && equals > 0 && word.find_first_of(" \t/-") > equals;
}

bool is_script(const Flags& flags, const std::string& word) {
  return flags.has("python") ||
         (word.ends_with(".py") &&
          (!contains(word, " ") || path_exists(fs::path(flags.value("workspace", ".")) / word)));
}

Flags read_flags(std::span<const std::string> arguments) {
  const Words valued = flags_with_values();
  const Words switches{"detach", "print-config", "help", "inference", "lm-encoder-only"};
  Flags flags;
  bool wants_script = false;
  for (size_t at = 0; at < arguments.size(); ++at) {
    std::string word = arguments[at];
    if (word == "-d" || word == "-h") word = word == "-d" ? "--detach" : "--help";
    const size_t equals = word.find('=');
    std::string name = word.starts_with("--") ? word.substr(2, equals - 2) : "";
    std::ranges::replace(name, '_', '-');
    const bool needs_value = word == "-m" || std::ranges::count(valued, name) > 0;
    if (needs_value && equals == std::string::npos && at + 1 == arguments.size()) {
      fail("{} needs a value", word);
    }
    const bool before_program = flags.rest.empty() && flags.module.empty();
    if (word == "-m") {
      wants_script = arguments[++at] == graphstorm_script_launcher;
      if (!wants_script) flags.module = arguments[at];
    } else if (std::ranges::count(switches, name) > 0) {
      flags.given[name].emplace_back();
    } else if (needs_value) {
      flags.given[name].push_back(equals != std::string::npos ? word.substr(equals + 1)
                                                              : arguments[++at]);
      // The last word is the command, if there has been none.
      const size_t end = arguments.size() - (before_program ? 1 : 0);
      while (name == "extra-envs" && at + 1 < end && is_assignment(arguments[at + 1])) {
        flags.given[name].push_back(arguments[++at]);
      }
    } else if (before_program && word.starts_with('-')) {
      if (word == "--") continue;
      const auto close = nearest(name, valued);
      fail("drover dgl has no flag {}; {}", in_quotes(word),
           close ? strf("did you mean --{}?", *close) : "see drover dgl --help");
    } else if (before_program && (wants_script || is_script(flags, word))) {
      flags.script = true;
      flags.rest.assign(arguments.begin() + static_cast<ptrdiff_t>(at), arguments.end());
      break;  // Every word after a script is the script's argument.
    } else {
      flags.rest.push_back(word);
    }
  }
  return flags;
}

class Translation {
 public:
  void set_text(const std::string& key, const std::string& text) {
    settings.push_back(strf("{}={}", key, toml_string(text)));
  }
  void set_program(const std::string& key, Words argv) {
    std::ranges::transform(argv, argv.begin(), toml_string);
    settings.push_back(strf("{}=[{}]", key, join(argv, ", ")));
  }
  Words settings;
};

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// `files` are the flags that name the ip_config and the partition.
void translate_graphstorm(const Flags& flags, const Words& files, Translation& out) {
  const Words python{flags.value("python", "python3"), "-u"};
  Words program{flags.script ? flags.rest[0] : "-m"};
  if (!flags.script) {
    const GraphStormTask task =
        find_graphstorm_task(flags.module, flags.has("inference"), flags.has("lm-encoder-only"));
    program.push_back(task.module);
    const std::string formats = flags.value("graph-format", "csc");
    if (task.needs_coo && !contains(formats, "coo")) {
      out.set_text("command.graph_format", formats + ",coo");
    }
  }
  Words arguments = Words(flags.rest.begin() + (flags.script ? 1 : 0), flags.rest.end()) + files;
  if (flags.has("verbose")) arguments = arguments + Words{"--verbose", flags.value("verbose")};
  out.set_program("command.run", python + program + arguments);
  out.settings.emplace_back("command.local_rank_flag=true");
  if (!flags.truth("do-nid-remap")) return;

  // GraphStorm takes any text in --preserve-input for true, and so keeps too much rather than
  // little.
  const Words remap{
      "--with-shared-fs",    flags.truth("with-shared-fs") ? "True" : "False",
      "--num-processes",     flags.value("num-trainers"),
      "--output-chunk-size", flags.value("output-chunk-size", "100000"),
      "--preserve-input",    flags.value("preserve-input").empty() ? "False" : "True"};
  const Words ranked{"sh", "-c", R"(exec "$@" --rank "$RANK" --world-size "$WORLD_SIZE")", "remap"};
  out.set_program("command.after",
                  ranked + python + Words{"-m", graphstorm_remapper} + arguments + remap);
}

void translate_command(const Flags& flags, Translation& out) {
  if (flags.rest.size() > 1) {
    fail("the command must be one word, in quotes; {} follows it", in_quotes(flags.rest[1]));
  }
  out.set_text("command.run", flags.rest[0]);
}

void translate_environment(const Flags& flags, Translation& out) {
  for (const char* name : {"PYTHONPATH", "OMP_NUM_THREADS"}) {
    const auto value = environment_variable(name);
    if (value) out.set_text(strf("env.{}", name), *value);
    if (value && name == std::string_view("OMP_NUM_THREADS")) {
      std::erase_if(out.settings, [](const std::string& setting) {
        return setting.starts_with("roles.threads=");
      });
    }
  }
  // A shell on the host expands these, as under launch.py, after any set-up of the user's.
  std::string setup;
  for (const std::string& setting : flags.values("set")) {
    if (setting.starts_with("job.setup=")) {
      setup = parse_document("", "--set", {&setting, 1}).children.at(0).children.at(0).text();
    } else {
      out.settings.push_back(setting);
    }
  }
  if (flags.has("extra-envs")) {
    if (!is_assignment(flags.value("extra-envs"))) {
      fail("--extra_envs takes NAME=VALUE, not {}", in_quotes(flags.value("extra-envs")));
    }
    setup = (setup.empty() ? "" : strf("{{ {}\n}} && ", setup)) + "export " +
            join(flags.values("extra-envs"), " ");
  }
  if (!setup.empty()) out.set_text("job.setup", setup);
}

/// The name of the module, or of the first Python file in the command.
std::string job_name(const Flags& flags) {
  if (!flags.module.empty()) return flags.module.substr(flags.module.rfind('.') + 1);
  const std::string text = join(flags.rest, " ");
  const size_t end = text.find(".py");
  if (end == std::string::npos) return "dgl";
  const size_t start = text.find_last_of(" /'\"", end) + 1;
  return text.substr(start, end - start);
}

}  // namespace

std::optional<DglLaunch> translate_dgl_flags(std::span<const std::string> arguments) {
  const Flags flags = read_flags(arguments);
  if (flags.has("help")) return std::nullopt;
  if (flags.rest.empty() && flags.module.empty()) {
    fail("drover dgl needs a command to run; see drover dgl --help");
  }
  DglLaunch launch{.workspace = fs::absolute(flags.value("workspace", ".")).lexically_normal(),
                   .detach = flags.has("detach"),
                   .print_config = flags.has("print-config")};
  const fs::path workspace = launch.workspace;
  for (const std::string flag : {"num-trainers", "part-config", "ip-config"}) {
    if (!flags.has(flag) && !(flags.graphstorm() && flag == "ip-config")) {
      fail("drover dgl needs --{}", flag);
    }
  }

  Translation out;
  if (!flags.has("ip-config")) {
    if (flags.has("on")) fail("--on needs --ip-config");
    launch.local_ip_config = jobs_directory().parent_path() / "local-ip-config.txt";
    out.set_text("cluster.transport", "local");
  }
  const std::string ip_config =
      launch.local_ip_config.value_or(workspace / flags.value("ip-config"));
  const std::string part_config = workspace / flags.value("part-config");
  out.set_text("job.name", job_name(flags));
  out.set_text("job.workspace", workspace);
  out.settings.emplace_back("cluster.accept_new_host_keys=true");
  if (!flags.value("ssh-username").empty()) {
    out.set_text("cluster.ssh_user", flags.value("ssh-username"));
  }
  for (const auto& [flag, key] : number_flags()) {
    if (!flags.has(flag)) continue;
    const auto number = parse_number<int>(flags.value(flag));
    if (number < (flag == "num-samplers" ? 0 : 1)) {
      fail("--{} cannot be {}", flag, in_quotes(flags.value(flag)));
    }
    out.settings.push_back(strf("{}={}", key, number.value_or(0)));
  }
  if (flags.has("on")) out.set_text("cluster.coordinator", flags.value("on"));
  out.set_text("command.protocol", "dgl");
  out.set_text("command.ip_config", ip_config);
  out.set_text("command.part_config", part_config);
  if (flags.has("graph-format")) out.set_text("command.graph_format", flags.value("graph-format"));
  if (flags.graphstorm()) {
    translate_graphstorm(flags, {"--ip-config", ip_config, "--part-config", part_config}, out);
  } else {
    translate_command(flags, out);
  }
  translate_environment(flags, out);
  launch.cluster_file = to_toml(parse_document("", "drover dgl", out.settings));
  return launch;
}

}  // namespace drover::launcher
