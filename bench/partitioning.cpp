#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"
#include "bench/graphs.hpp"
#include "dist-runtime/graph/manifest.hpp"
#include "tests/harness/memory_limit.hpp"

namespace drover::bench {
namespace {

using namespace graph;

struct Cost {
  Figure seconds;
  Figure peak_mib;
  Figure cut;

  void print_as(std::string_view what) const {
    print(what, seconds.text("s", 1));
    print("  peak memory", peak_mib.text("MiB"));
    print("  edges cut", cut.text("%", 2));
  }
};

void run_drover(int scale, const Words& flags, Cost& cost) {
  const TemporaryDirectory files;
  const Words argv = Words{built("drover"), "partition", raw_graph(scale), "--undirected",
                           "--parts",       "2",         "--out",          files.path("out")} +
                     flags;
  const Usage usage = measure_command(argv);
  cost.seconds.add(usage.seconds);
  cost.peak_mib.add(usage.peak_mib);
  const Manifest manifest = load_manifest(files.path("out"));
  cost.cut.add(100 * static_cast<double>(manifest.cut_edges) /
               static_cast<double>(manifest.edges()));
}

void run_dgl(Cost& cost) {
  const TemporaryDirectory files;
  const std::string output = must_run(distdgl(
      {"partition", "--raw", raw_graph(), "--metis", METIS_LIBRARY, "--out", files.path("out")}));
  cost.seconds.add(figures_in(output, "seconds")[0]);
  cost.peak_mib.add(figures_in(output, "peak_mib")[0]);
  cost.cut.add(100 * figures_in(output, "cut")[0]);
}

std::string ratio(const Figure& ours, const Figure& theirs) {
  return strf("{:.2f}", ours.median() / theirs.median());
}

}  // namespace

Usage measure_command(const Words& argv, std::optional<uint64_t> limit) {
  std::optional<MemoryLimit> cgroup;
  if (limit && !cgroup.emplace(*limit).works())
    fail("this needs the right to make a memory cgroup");
  sync();
  const Instant start = Clock::now();
  const pid_t pid = spawn({.argv = argv, .descriptors = {-1, -1, -1}});
  if (cgroup) cgroup->add(pid);
  int status = 0;
  rusage usage{};
  if (wait4(pid, &status, 0, &usage) != pid || status != 0) must_run(argv);  // For its message.
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  return {.seconds = milliseconds_since(start) / 1000,
          .user_seconds = seconds(usage.ru_utime),
          .peak_mib = static_cast<double>(usage.ru_maxrss) / 1024};
}

void partitioning() {
  Cost dgl;
  Cost whole;
  Cost streamed;
  Cost tenfold;
  for (int run = 0; run < 3; ++run) {
    run_dgl(dgl);
    run_drover(1, {}, whole);
    run_drover(1, {"--method", "stream"}, streamed);
    run_drover(10, {"--memory", "2GiB"}, tenfold);
  }
  dgl.print_as("DistDGL");
  whole.print_as("Drover");
  print("  time over DistDGL's", ratio(whole.seconds, dgl.seconds), "0.5");
  print("  memory over DistDGL's", ratio(whole.peak_mib, dgl.peak_mib), "0.4");
  print("  cut over DistDGL's", ratio(whole.cut, dgl.cut), "1.1");
  streamed.print_as("Drover, --method stream");
  tenfold.print_as("ten times the graph, --memory 2GiB");
  print("  time over that of the first", ratio(tenfold.seconds, whole.seconds), "15");
}

}  // namespace drover::bench
