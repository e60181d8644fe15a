// drover: the command line.

#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "base/files.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "catalog/metrics.hpp"
#include "drover/version.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/graph_command.hpp"
#include "launcher/coordinator/job_handle.hpp"
#include "launcher/coordinator/server.hpp"

namespace drover::launcher {
namespace {

/// The commands that drover-graph implements, with their help lines.
constexpr std::array<std::pair<const char*, const char*>, 4> graph_commands = {{
    {"describe", "Propose a graph's description from CSV or Parquet files"},
    {"partition", "Cut a graph into parts"},
    {"generate", "Make a synthetic graph for `partition`"},
    {"inspect", "Describe a partitioned graph"},
}};

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", strf("drover {}", version));
    app_.require_subcommand(1);
    app_.footer("JOB is a job's id, a unique prefix of it, or `last`. See `man drover` for more.");
    add_first_steps();
    add_cluster_commands();
    add_predict();
    add_job_commands();
    add_clean();
    app_.add_subcommand("dgl", "Take the place of DGL's or GraphStorm's launcher");
    for (const auto& [name, help] : graph_commands) app_.add_subcommand(name, help);
  }

  int run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-') refuse_unknown(argv[1]);
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (argc == 1) show(2, app_.help());
      return argc > 1 && app_.exit(error) == 0 ? exit_code::succeeded : exit_code::refused;
    }
    return code_;
  }

 private:
  CLI::App* add(const char* name, const char* help, std::function<int()> command) {
    return app_.add_subcommand(name, help)->callback([this, command = std::move(command)] {
      code_ = command();
    });
  }

  CLI::App* with_file(CLI::App* command) {
    command->add_option("FILE", file_.path, "The cluster file")->required();
    command->add_option("--set", file_.overrides, "Override a key, as in train.epochs=10")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    return command;
  }

  CLI::App* with_coordinator(CLI::App* command) {
    command->add_option("--on", file_.on, "Run the launcher on that host, and not on this machine")
        ->type_name("HOST");
    return with_file(command);
  }

  CLI::App* with_job(CLI::App* command) {
    command->add_option("JOB", job_, "The job")->required();
    return command;
  }

  CLI::App* with_jobs(CLI::App* command) {
    command->add_option("JOB", jobs_, "The jobs")->required();
    return command;
  }

  void add_first_steps() {
    add("demo", "Generate a graph, and train it on two hosts that are both this machine", [this] {
      return demo_command(directory_);
    })->add_option("DIR", directory_, "For its files; by default drover-demo");

    CLI::App* init =
        add("init", "Write a commented cluster file", [this] { return init_command(init_); });
    init->add_option("FILE", init_.file, "By default job.toml; - is stdout");
    init->add_option("--hosts", init_.hosts, "As in gpu[1-4],big; by default this machine alone")
        ->type_name("HOSTS");
    init->add_option("--command", init_.command, "Your own program, as a shell command")
        ->type_name("COMMAND");
    init->add_option("--graph", init_.graph, "A partitioned graph")->type_name("DIR");
    init->add_flag("--force", init_.force, "Replace the file");
  }

  void add_cluster_commands() {
    CLI::App* launch = with_coordinator(
        add("launch", "Run a job", [this] { return launch_command(file_, detach_, job_); }));
    launch->add_flag("-d,--detach", detach_,
                     "Print the job's id, and detach once the barrier opens");
    launch
        ->add_option("--resume", job_,
                     "Go on from a job's last checkpoint; `auto` takes the unfinished job of the "
                     "same name and settings, if there is one")
        ->type_name("JOB|auto");
    with_file(add("plan", "Show who would run where, without contacting a host", [this] {
      return plan_command(file_, json_);
    }))->add_flag("--json", json_, "Print JSON");
    with_coordinator(add("check", "Run a launch's preflight alone", [this] {
      return check_command(file_, json_);
    }))->add_flag("--json", json_, "Print JSON");
  }

  void add_predict() {
    CLI::App* command =
        with_coordinator(add("predict", "Write a trained model's predictions and embeddings",
                             [this] { return predict_command(file_, predict_); }));
    command
        ->add_option("--model", predict_.model,
                     "The job that trained it, or its results' directory")
        ->type_name("JOB")
        ->required();
    CLI::Option* split =
        command->add_option("--split", predict_.split, "The nodes or edges; by default all")
            ->check(CLI::IsMember({"all", "train", "valid", "test"}));
    CLI::Option* ids =
        command->add_option("--ids", predict_.ids, "Only the nodes that a table lists")
            ->type_name("FILE[:COLUMN]")
            ->excludes(split);
    CLI::Option* pairs =
        command->add_option("--pairs", predict_.pairs, "Score the edges that a table lists")
            ->type_name("FILE[:COLUMNS]")
            ->excludes(split, ids);
    command->add_option("--top", predict_.top, "For links: each source's best new targets")
        ->type_name("K")
        ->check(CLI::Range(1, catalog::most_recommendations))
        ->excludes(pairs);
    command->add_option("--format", predict_.format, "By default csv")
        ->check(CLI::IsMember({"csv", "npy", "parquet"}));
    command->add_flag("--raw-text", predict_.raw_text,
                      "In CSV, leave text that a spreadsheet would evaluate as it is");
    command->add_option("--only", predict_.only, "Leave the other out")
        ->check(CLI::IsMember({"predictions", "embeddings"}));
    command
        ->add_option("--out", predict_.out, "A new directory for them; by default under job.output")
        ->type_name("DIR");
    command->add_flag("--on-hosts", predict_.on_hosts,
                      "Leave them on the hosts, a shard for each part");
    command->add_flag("-d,--detach", predict_.detach, "As for launch");
  }

  void add_clean() {
    CLI::App* command =
        add("clean", "List, and then remove, old jobs' records, checkpoints and copies",
            [this] { return clean_command(clean_); });
    command->add_option("JOB", clean_.jobs, "By default all that are old enough");
    command
        ->add_option("--older-than", clean_.older_than,
                     "Since they ended; 7d unless jobs are named")
        ->type_name("DURATION");
    command->add_flag("-y,--yes", clean_.yes, "Do not ask");
    command->add_flag("-n,--dry-run", clean_.dry_run, "Only list");
    command->add_flag("--force", clean_.force, "Remove a record even if a host cannot be reached");
  }

  void add_job_commands() {
    CLI::App* status = add("status", "List the jobs, or show one",
                           [this] { return status_command(job_, json_, watch_, all_); });
    status->add_option("JOB", job_, "The job");
    status->add_flag("--json", json_, "Print JSON");
    status->add_flag("--watch", watch_, "Redraw every second");
    status->add_flag("--all", all_, "A row for each host and process, however many there are");

    CLI::App* logs = with_job(add("logs", "Print a job's logs", [this] {
      logs_.job = job_;
      return logs_command(logs_);
    }));
    logs->add_option("PROCESS", logs_.processes, "Processes, roles, or `launcher`; by default all");
    logs->add_flag("-f,--follow", logs_.follow, "Go on until the job ends");
    logs->add_option("-n,--lines", logs_.last, "Only the last lines of each")
        ->type_name("N")
        ->check(CLI::NonNegativeNumber);

    with_jobs(add("compare", "Show a row for each job, with the settings that differ", [this] {
      return compare_command(jobs_, json_);
    }))->add_flag("--json", json_, "Print JSON");
    with_jobs(add("report", "Write a job's story, or several jobs' curves, as one HTML page",
                  [this] { return report_command(jobs_, out_); }))
        ->add_option("-o,--out", out_, "By default JOB.html or comparison.html; - is stdout")
        ->type_name("FILE");
    with_job(add("attach", "Follow a job's screen; Ctrl-C only detaches",
                 [this] { return attach_command(job_); }));
    with_job(add("wait", "Wait for a job, and exit as its launch would",
                 [this] { return wait_command(job_); }));
    with_job(add("fetch", "Bring a job's results and outputs to this machine",
                 [this] { return fetch_command(job_); }));
    with_job(add("kill", "End a job, and return when nothing of it is left", [this] {
      return kill_command(job_, now_);
    }))->add_flag("--now", now_, "SIGKILL at once, with no checkpoint");
  }

  void refuse_unknown(const std::string& word) {
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::count(names, word) > 0) return;
    const auto close = nearest(word, names);
    fail("there is no command {}; {}", in_quotes(word),
         close ? strf("did you mean {}?", *close) : "see drover --help");
  }

  CLI::App app_{"Drover launches, supervises and trains distributed GNN jobs.", "drover"};
  ClusterFile file_;
  std::string job_;
  std::vector<std::string> jobs_;
  std::string directory_ = "drover-demo";
  std::string out_;
  InitRequest init_;
  LogsRequest logs_;
  PredictRequest predict_;
  CleanRequest clean_;
  bool detach_ = false;
  bool json_ = false;
  bool watch_ = false;
  bool all_ = false;
  bool now_ = false;
  int code_ = exit_code::succeeded;
};

int run(int argc, char** argv) {
  // If a standard descriptor is closed, a file or a socket must not take its number.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  for (const auto& [name, help] : graph_commands) {
    if (argc > 1 && std::string_view(argv[1]) == name) run_graph_command({argv, argv + argc});
  }
  if (argc > 1 && std::string_view(argv[1]) == "dgl") return dgl_command({argv + 2, argv + argc});
  if (argc == 3 && std::string_view(argv[1]) == "coordinate") return serve_launch_machine(argv[2]);
  return CommandLine().run(argc, argv);
}

}  // namespace
}  // namespace drover::launcher

int main(int argc, char** argv) {
  try {
    return drover::launcher::run(argc, argv);
  } catch (const std::exception& error) {
    drover::show(2, "drover: " + drover::printable(error.what()) + "\n");
    const auto* remedied = dynamic_cast<const drover::launcher::HostError*>(&error);
    if (remedied != nullptr)
      drover::show(2, "  try: " + drover::printable(remedied->advice) + "\n");
    return dynamic_cast<const drover::launcher::OutOfReach*>(&error) != nullptr
               ? drover::exit_code::unknown
               : drover::exit_code::refused;
  }
}
