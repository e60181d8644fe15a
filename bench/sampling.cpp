#include "base/format.hpp"
#include "bench/workload.hpp"
#include "dist-runtime/data/rpc/grpc_client.hpp"
#include "dist-runtime/data/sampling/batch_builder.hpp"
#include "dist-runtime/data/sampling/examples.hpp"

namespace drover::bench {

using namespace data;
using namespace graph;
using namespace protocol;

void sampling() {
  constexpr int epochs = 6;
  constexpr size_t batch = 1000;
  const Manifest manifest = load_manifest(standard_graph());
  const std::array hosts{HostLayout{.parts = manifest.all_parts()}};
  const PartitionBook book(manifest, hosts);
  const Shard shard(standard_graph(), manifest, manifest.all_parts());
  std::ranges::for_each(shard.parts(), &Part::prefer_huge_pages);
  ProgressPage page{};
  const auto nobody = grpc_dialer({})({{}}, Progress(page, page.main));
  const GraphAccess graph{.host = 0, .book = book, .shard = shard, .servers = *nobody};
  auto seeds = fetch_split(graph, manifest, hosts, Split::train,
                           {.count = manifest.split_size(Split::train)});

  for (const auto& [name, workload] : {std::pair("small", small), {"large", large}}) {
    const std::string output =
        must_run(testing::Words{"env", "OMP_NUM_THREADS=1", "MALLOC_MMAP_MAX_=0",
                                "MALLOC_TRIM_THRESHOLD_=8000000000"} +
                 distdgl({"sample", "--raw", raw_graph(), "--fanout", workload.fanout_text(),
                          "--epochs", std::to_string(epochs)}));
    BatchBuilder builder(graph, {.fanout = workload.fanout, .payload = Payload::none});
    Buffer<std::byte> memory;
    Figure theirs;
    Figure ours;
    for (int epoch = 0; epoch < epochs; ++epoch) {
      const Key key(epoch, Purpose::sampling);
      shuffle(std::span(seeds), key);
      const Instant start = Clock::now();
      for (size_t first = 0; first + batch <= seeds.size(); first += batch) {
        const BatchLayout layout =
            builder.sample(std::span(seeds).subspan(first, batch), key.at(first));
        memory.resize(layout.bytes());
        builder.fill(Batch::create(layout, memory));
      }
      if (epoch == 0) continue;  // Both are warming up.
      ours.add(milliseconds_since(start) * batch / static_cast<double>(seeds.size()));
      theirs.add(figures_in(output, "batch_ms").at(epoch));
    }
    print(strf("{}: DGL, tuned", name), theirs.text("ms a batch", 1));
    print("  Drover", ours.text("ms a batch", 1));
    print("  times faster", strf("{:.1f}", theirs.median() / ours.median()), "4");
  }
}

}  // namespace drover::bench
