// drover-bench: measurements on fake hosts. docs/performance.md explains each.

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/procfs.hpp"
#include "base/text.hpp"
#include "bench/bench.hpp"

namespace drover::bench {
namespace {

struct Benchmark {
  std::string_view name;
  std::string_view about;
  void (*run)();
};

constexpr std::array benchmarks{
    Benchmark{"partition", "partitioning, beside DistDGL's", partitioning},
    Benchmark{"tables", "preparing tables with times and text, at two sizes", tables},
    Benchmark{"sampling", "one thread's sampling with ids relabelled, beside DGL's", sampling},
    Benchmark{"loaders", "the Python NeighborLoader on one core, beside PyG's", loaders},
    Benchmark{"temporal", "the same, sampling by time", temporal_loaders},
    Benchmark{"small", "fanout 10,25 and hidden 16 on 2 hosts, beside DistDGL", small_workload},
    Benchmark{"large", "fanout 5,10,15 and hidden 256 on 2 hosts, beside DistDGL", large_workload},
    Benchmark{"steps", "each model's step and evaluation on one core, beside SAGE's", model_steps},
    Benchmark{"models", "GAT, links, embeddings and R-GCN beside DistDGL; see MODELS_CASE",
              other_workloads},
    Benchmark{"python", "a PyG script on Drover's loader and layers, beside PyG and DistDGL",
              python_training},
    Benchmark{"accuracy", "the settings of configs/standards on real graphs; see ACCURACY_CASE",
              accuracy},
    Benchmark{"encryption", "the small workload with TLS and without", encryption},
    Benchmark{"growth", "a larger graph, and more hosts", growth},
    Benchmark{"threads", "the large workload on one thread and on two", more_threads},
    Benchmark{"delay", "the small workload over a link with 1 ms of delay", slower_link},
    Benchmark{"memory", "the planned memory beside the real peak, and jobs under tight limits",
              memory},
    Benchmark{"crash", "a trainer's crash to the verdict, on 4 hosts", crash_to_verdict},
    Benchmark{"supervisor", "a supervisor's memory and CPU, on 4 hosts", supervisor_cost},
    Benchmark{"flood", "a process that prints 1 GB, on 4 hosts", output_flood},
    Benchmark{"recovery", "a crash to the next step, and the cost of a checkpoint", recovery},
    Benchmark{"chaos", "seeded blows at steps and phases; see CHAOS_SEED and CHAOS_ROUNDS", chaos},
    Benchmark{"hosts", "a launch and a crash on 128 hosts, beside ssh", many_hosts},
    Benchmark{"bare", "the first launch on 16 hosts that lack the runtime", bare_hosts},
    Benchmark{"coordinator", "a launch with --on, beside a plain one", coordinated_launch},
    Benchmark{"wide", "the bundled runtime on 16 hosts", wide_training},
    Benchmark{"simulated", "the job's state machine with up to 4,096 hosts", simulated_hosts},
    Benchmark{"pairs", "two jobs of one file on the same hosts", shared_hosts},
    Benchmark{"endurance", "every process's memory and descriptors over 20 minutes", endurance},
};

int run_benchmarks(const Words& wanted) {
  const auto known = [](const std::string& name) {
    return std::ranges::count(benchmarks, name, &Benchmark::name) > 0;
  };
  if (!std::ranges::all_of(wanted, known)) {
    write_all(1, "usage: ./dev bench [NAME]...\n\n", "stdout");
    for (const Benchmark& benchmark : benchmarks) {
      write_all(1, strf("  {:<12}{}\n", benchmark.name, benchmark.about), "stdout");
    }
    return wanted == Words{"--help"} ? 0 : 2;
  }
  for (const Benchmark& benchmark : benchmarks) {
    if (!wanted.empty() && std::ranges::count(wanted, benchmark.name) == 0) continue;
    write_all(1, strf("{}: {}\n", benchmark.name, benchmark.about), "stdout");
    benchmark.run();
  }
  return 0;
}

}  // namespace

OneCore::OneCore() {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  if (sched_getaffinity(0, sizeof before_, &before_) != 0 ||
      sched_setaffinity(0, sizeof one, &one) != 0)
    fail("cannot keep to one core");
}

double Figure::median() const {
  std::vector<double> sorted = values_;
  std::ranges::sort(sorted);
  return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
}

std::string Figure::text(std::string_view unit, int decimals) const {
  const auto [least, most] = std::ranges::minmax(values_);
  return strf("{1:.{0}f} {2} ({3:.{0}f} to {4:.{0}f}, n = {5})", decimals, median(), unit, least,
              most, values_.size());
}

void print(std::string_view what, std::string_view figure, std::string_view target) {
  write_all(1, strf("  {:<47} {}{}{}\n", what, figure, target.empty() ? "" : "; target ", target),
            "stdout");
}

double milliseconds_since(Instant start) {
  return 1000 * to_seconds(Clock::now() - start);
}

double peak_resident_mib(pid_t pid) {
  const std::string status = ProcFs().read(strf("/proc/{}/status", pid));
  return static_cast<double>(keyed_number(status, "VmHWM:").value_or(0)) / 1024;
}

void expect_clean_end(const Cluster& cluster, const Outcome& outcome, int code) {
  if (outcome.code != code) fail("the launch exited with {}:\n{}", outcome.code, outcome.err);
  if (const Words left = cluster.leftovers(); !left.empty()) fail("the job left {}", listed(left));
}

}  // namespace drover::bench

int main(int argc, char** argv) {
  try {
    return drover::bench::run_benchmarks({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "drover-bench: %s\n", error.what());
    return 1;
  }
}
