// Preparing a graph from tables with times, categories and text, at two sizes.

#include "base/format.hpp"
#include "base/random.hpp"
#include "bench/bench.hpp"

namespace drover::bench {
namespace {

constexpr const char* purchases_description = R"(
[nodes.user]
file = "users.csv"
features = { age = "number", town = "category" }

[nodes.item]

[[edges]]
source = "user"
relation = "buys"
target = "item"
file = "purchases.csv"
time = "ts"
labels = "returned"
features = { price = "number", coupon = "category", note = "text", ts = "date" }
)";

/// There is a user for every 20 purchases, and an item for every 100.
void write_purchases(const TemporaryDirectory& files, uint64_t rows) {
  files.write("graph.toml", purchases_description);
  const uint64_t users = rows / 20;
  std::string text = "user_id,age,town\n";
  for (uint64_t user = 0; user < users; ++user)
    text += strf("u{},{},town{}\n", user, 18 + user % 60, user % 5000);
  files.write("users.csv", text);

  AtomicFile purchases(files.path("purchases.csv"));
  text = "user_id,item_id,ts,price,coupon,note,returned\n";
  for (uint64_t row = 0; row < rows; ++row) {
    const Key key = Key(0, Purpose::generation).at(row);
    const auto below = [&](uint64_t field, uint64_t bound) { return key.at(field).below(bound); };
    text += strf("u{},{},2025-{:02}-{:02} {:02}:{:02}:00,{:.2f},c{},word{} word{},{}\n",
                 below(0, users), below(1, 1 + below(2, rows / 100)), 1 + below(3, 12),
                 1 + below(4, 28), below(5, 24), below(6, 60), 1 / (key.at(7).unit() + 1e-4),
                 below(8, rows), below(9, 500), below(10, 500), below(11, 2));
    if (text.size() > mib) purchases.write(std::exchange(text, ""));
  }
  purchases.write(text);
  purchases.commit(Durability::cached);
}

struct PreparationCost {
  Figure seconds;
  Figure user_seconds;
  Figure peak_mib;

  void measure(const TemporaryDirectory& files, std::optional<uint64_t> limit) {
    // Both sizes are cut alike. Left to itself, only the smaller would fit METIS.
    const Words argv{built("drover"),
                     "partition",
                     files.path("graph.toml"),
                     "--split-by-time",
                     "0.8,0.1,0.1",
                     "--parts",
                     "2",
                     "--memory",
                     "256MiB",
                     "--method",
                     "stream",
                     "--out",
                     files.path("out")};
    const Usage usage = measure_command(argv, limit);
    seconds.add(usage.seconds);
    user_seconds.add(usage.user_seconds);
    peak_mib.add(usage.peak_mib);
    remove_tree(files.path("out"));
  }
};

constexpr std::array<uint64_t, 2> table_rows{300'000, 3'000'000};

void compare_sizes(const std::array<TemporaryDirectory, 2>& files, std::optional<uint64_t> limit) {
  std::array<PreparationCost, 2> costs;
  for (int run = 0; run < 3; ++run) {
    for (size_t size = 0; size < costs.size(); ++size)
      costs.at(size).measure(files.at(size), limit);
  }
  for (size_t size = 0; size < costs.size(); ++size) {
    print(strf("{} rows, {}", format_count(table_rows.at(size)),
               limit ? "in a cgroup of 256 MiB" : "with the machine's page cache"),
          costs.at(size).seconds.text("s", 1));
    print("  outside the kernel", costs.at(size).user_seconds.text("s", 1));
    print("  peak memory", costs.at(size).peak_mib.text("MiB"), "256");
  }
  print("time of the second over the first",
        strf("{:.1f}; outside the kernel {:.1f}",
             costs[1].seconds.median() / costs[0].seconds.median(),
             costs[1].user_seconds.median() / costs[0].user_seconds.median()),
        "12");
}

}  // namespace

void tables() {
  const std::array<TemporaryDirectory, 2> files;
  for (size_t size = 0; size < files.size(); ++size)
    write_purchases(files.at(size), table_rows.at(size));
  compare_sizes(files, std::nullopt);
  compare_sizes(files, 256 * mib);
}

}  // namespace drover::bench
