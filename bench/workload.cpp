#include "bench/workload.hpp"

#include <nlohmann/json.hpp>

#include <csignal>
#include <numeric>
#include <thread>

#include "base/error.hpp"
#include "base/procfs.hpp"
#include "base/text.hpp"

namespace drover::bench {
namespace {

double host_pss_mib(const FakeHost& host) {
  uint64_t bytes = 0;
  for (const pid_t pid : host.processes()) bytes += ProcFs().proportional_memory(pid).value_or(0);
  return static_cast<double>(bytes) / mib;
}

/// Runs a launch to its end, looking so seldom that it does not take the job's cores.
Run follow(const Cluster& cluster, const Words& arguments, std::string_view first_step,
           Watch watch) {
  const Instant start = Clock::now();
  Program launch = cluster.start(arguments);
  Run run;
  bool evaluating = false;
  while (launch.running()) {
    if (Clock::now() > start + 30min) fail("the job does not end:\n{}", launch.err());
    std::this_thread::sleep_for(run.first_step_ms == 0 ? 10ms : 250ms);
    if (run.first_step_ms == 0 && contains(launch.err() + launch.out(), first_step)) {
      run.first_step_ms = milliseconds_since(start);
    }
    if (watch == Watch::time || run.first_step_ms == 0) continue;
    for (const int host : {1, 2})
      run.peak_pss_mib = std::max(run.peak_pss_mib, host_pss_mib(cluster.host(host)));
    // The last epoch's steps are all that is left out with it.
    const Json step = process_in(cluster.status(), "trainer-0")["step"];
    evaluating |= step.is_number() && step > 40;
    if (!evaluating) run.training_pss_mib = run.peak_pss_mib;
  }
  const Outcome outcome = launch.wait();
  expect_clean_end(cluster, outcome, 0);
  run.output = outcome.out + outcome.err;
  return run;
}

double mean_step_ms(const std::vector<double>& epochs, double steps_per_epoch) {
  return 1000 * std::reduce(epochs.begin() + 1, epochs.end()) /
         (static_cast<double>(epochs.size() - 1) * steps_per_epoch);
}

Words model_flags(const Cluster& cluster, const Workload& workload) {
  return {"--model",     workload.model,
          "--fanout",    workload.fanout_text(),
          "--hidden",    std::to_string(workload.hidden),
          "--embedding", std::to_string(workload.embedding),
          "--out",       cluster.files().path("model.pt")};
}

Words launch_arguments(const Cluster& cluster, const Workload& workload, const Words& settings) {
  Words arguments{"launch",
                  cluster.job_file(strf(R"(
      graph.path = '{}'
      roles = {{ servers = 1, trainers = 1, threads = 1 }}
      train = {{ device = 'cpu', model = '{}', hidden = {}, fanout = [{}], lr = {}, epochs = {}, eval_every = 1000 }})",
                                        workload.typed ? typed_graph() : standard_graph(),
                                        workload.model, workload.hidden, workload.fanout_text(),
                                        workload.lr, workload.epochs))};
  if (workload.embedding > 0)
    arguments = arguments + Words{"--set", strf("train.embedding_dim={}", workload.embedding)};
  if (workload.typed)
    arguments =
        arguments + Words{"--set", "train.embedding_types=['author','institution','field']"};
  for (const std::string& setting : settings) arguments = arguments + Words{"--set", setting};
  return arguments;
}

/// An epoch of all edges takes minutes, so the job is stopped after some seconds. Its checkpoint
/// says how many steps it took, and in what time.
Run run_drover_links(const Cluster& cluster, const Workload& workload) {
  Program launch = cluster.start(launch_arguments(
      cluster, workload, {"train.task=link-prediction", "job.checkpoint_dir=checkpoints"}));
  eventually("the first step",
             [&] { return contains(launch.err(), "step 1/") || !launch.running(); });
  std::this_thread::sleep_for(10s);
  launch.signal(SIGINT);
  expect_clean_end(cluster, launch.wait(), 130);
  const fs::path store =
      cluster.files().path("checkpoints") / fs::path(cluster.status()["job"].get<std::string>());
  const Json position =
      Json::parse(read_file(store / list_directory(store).at(0) / "checkpoint.json"))["position"];
  return {.step_ms = 1000 * position["seconds"].get<double>() / position["step"].get<double>()};
}

double busy_ms() {
  const std::string stat = ProcFs().read("/proc/stat");
  const auto ticks = words(lines(stat).at(0));
  double busy = 0;
  for (const size_t kind : {1, 2, 3, 6, 7})
    busy += parse_number<double>(ticks.at(kind)).value_or(0);
  return 10 * busy;
}

}  // namespace

std::string Workload::fanout_text() const {
  Words numbers;
  for (const int number : fanout) numbers.push_back(std::to_string(number));
  return join(numbers, ",");
}

Run run_drover(const Cluster& cluster, const Workload& workload, const Words& settings,
               Watch watch) {
  if (workload.links) return run_drover_links(cluster, workload);
  Run run = follow(cluster, launch_arguments(cluster, workload, settings), "step 1/", watch);
  const Json status = cluster.status();
  run.accuracy = status["result"]["test"];
  const fs::path results = status["result"]["output"].get<std::string>();
  run.evaluation_seconds =
      Json::parse(read_file(results / "metrics.json"))["epochs"].back()["eval_seconds"];
  fs::remove_all(results);
  run.step_ms =
      mean_step_ms(status["result"]["epoch_seconds"],
                   process_in(status, "trainer-0")["step"].get<double>() / workload.epochs);
  return run;
}

Run run_dgl(const Cluster& cluster, const Workload& workload, int samplers, bool tuned,
            Watch watch) {
  for (const int host : {1, 2}) cluster.host(host).shell("mount -o remount,size=2g /dev/shm");
  cluster.files().write("ip_config.txt",
                        cluster.host(1).address() + "\n" + cluster.host(2).address() + "\n");
  Words command =
      distdgl(Words{workload.links   ? "train_links"
                    : workload.typed ? "train_typed"
                                     : "train",
                    "--lr", strf("{}", workload.lr), "--epochs", std::to_string(workload.epochs)} +
              model_flags(cluster, workload));
  for (std::string& word : command) word = shell_quote(word);
  const Words allocator{"--extra_envs", "MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=8000000000"};
  Run run = follow(
      cluster,
      Words{"dgl"} + (tuned ? allocator : Words()) +
          Words{"--workspace", cluster.files().path(), "--num_trainers", "1", "--num_servers", "1",
                "--num_samplers", std::to_string(samplers), "--num_omp_threads", "1",
                "--part_config", workload.typed ? dgl_typed_graph() : dgl_graph(), "--ip_config",
                "ip_config.txt", join(command, " ")},
      "figure first_step", watch);
  constexpr double steps_per_epoch = 20;
  run.step_ms = mean_step_ms(figures_in(run.output, "epoch_seconds"), steps_per_epoch);
  if (!workload.links) run.accuracy = figures_in(run.output, "sampled_accuracy")[0];
  const auto sent = figures_in(run.output, "sent");
  run.epoch_bytes = std::reduce(sent.begin(), sent.end()) / workload.epochs;
  return run;
}

int best_sampler_count(const Cluster& cluster, Workload workload, int most) {
  workload.epochs = std::max(workload.epochs / 2, 2);
  std::pair<double, int> best{1e300, 0};
  for (int samplers = 0; samplers <= most; ++samplers) {
    const double step = run_dgl(cluster, workload, samplers, true).step_ms;
    print("a trial of DistDGL with " + counted(samplers, "sampler"),
          strf("{:.0f} ms a step", step));
    best = std::min(best, {step, samplers});
  }
  return best.second;
}

double dgl_accuracy(const Cluster& cluster, const Workload& workload) {
  return figures_in(
      must_run(distdgl(Words{"evaluate", "--raw", raw_graph()} + model_flags(cluster, workload))),
      "accuracy")[0];
}

StepCost cost_of_a_step(const Cluster& cluster, int hosts, Workload workload,
                        const Words& settings) {
  const auto bytes_sent = [&] {
    double bytes = 0;
    for (int host = 1; host <= hosts; ++host) {
      const std::string counts = ProcFs().read(strf("/proc/{}/net/dev", cluster.host(host).init()));
      bytes +=
          parse_number<double>(words(counts.substr(counts.find("eth0:") + 5)).at(8)).value_or(0);
    }
    return bytes;
  };
  const int epochs = workload.epochs;
  double steps = 0;
  StepCost cost;
  for (const int sign : {-1, 1}) {
    workload.epochs = sign < 0 ? 2 : 2 + epochs;
    const double bytes = bytes_sent();
    const double busy = busy_ms();
    run_drover(cluster, workload, settings + Words{strf("cluster.hosts=host[1-{}]", hosts)});
    cost.bytes += sign * (bytes_sent() - bytes);
    cost.cpu_ms += sign * (busy_ms() - busy);
    steps += sign * process_in(cluster.status(), "trainer-0")["step"].get<double>();
  }
  return {.bytes = cost.bytes / steps,
          .cpu_ms = cost.cpu_ms / steps,
          .steps_per_epoch = steps / epochs};
}

}  // namespace drover::bench
