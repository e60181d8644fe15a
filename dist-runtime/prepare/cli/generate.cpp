#include "dist-runtime/prepare/cli/generate.hpp"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/units.hpp"
#include "dist-runtime/graph/manifest.hpp"
#include "dist-runtime/graph/npy_header.hpp"
#include "dist-runtime/prepare/cli/synthetic_graph.hpp"
#include "dist-runtime/prepare/partition/staged_directory.hpp"

namespace drover::prepare {
namespace {

using Draw = SyntheticGraph::Draw;

/// A new file that is written a MiB at a time.
class BufferedFile {
 public:
  explicit BufferedFile(const fs::path& path) : path_(path) {
    make_directories(path.parent_path());
    file_ = open_file(path_, O_WRONLY | O_CREAT | O_EXCL);
  }

  const std::string& path() const { return path_; }
  void add(std::string_view bytes) {
    pending_ += bytes;
    if (pending_.size() >= mib) flush();
  }
  void flush() { write_all(file_.get(), std::exchange(pending_, {}), path_); }

 private:
  std::string path_;
  Fd file_;
  std::string pending_;
};

/// Writes STEM.csv, or STEM.npy.
template <class Number>
class TableWriter {
 public:
  TableWriter(const fs::path& stem, size_t width, bool npy)
      : file_(stem.native() + (npy ? ".npy" : ".csv")), width_(width), npy_(npy) {
    if (npy) file_.add(header());
  }

  void add(Number number) {
    ++count_;
    if (npy_) return file_.add({reinterpret_cast<const char*>(&number), sizeof number});
    std::array<char, 32> digits;
    file_.add({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
    file_.add(count_ % width_ == 0 ? "\n" : ",");
  }

  /// Returns the number of rows.
  uint64_t finish() {
    file_.flush();
    if (npy_) write_all(open_file(file_.path(), O_WRONLY).get(), header(), file_.path());
    return count_ / width_;
  }

 private:
  std::string header() const {
    return graph::npy_header(strf("<{}{}", std::is_integral_v<Number> ? 'i' : 'f', sizeof(Number)),
                             count_ / width_, width_);
  }

  BufferedFile file_;
  size_t width_;
  bool npy_;
  uint64_t count_ = 0;
};

template <class Number>
void write_column(const fs::path& stem, std::span<const Number> numbers) {
  TableWriter<Number> writer(stem, 1, false);
  for (const Number number : numbers) writer.add(number);
  writer.finish();
}

uint64_t write_ogb_edges(const SyntheticGraph& graph, const fs::path& stem) {
  TableWriter<int64_t> writer(stem, 2, graph.options().npy);
  graph.for_each_edge([&](uint32_t source, uint32_t target) {
    writer.add(source);
    writer.add(target);
  });
  return writer.finish();
}

void write_ogb_features(const SyntheticGraph& graph, const fs::path& stem) {
  const GenerateOptions& options = graph.options();
  const size_t width = options.features;
  std::vector<double> centres(options.communities * width);
  for (size_t at = 0; at < centres.size(); ++at) {
    centres[at] = options.signal * gaussian(graph.key(Draw::centres).at(at));
  }
  TableWriter<float> writer(stem, width, options.npy);
  for (uint32_t node = 0; node < options.nodes; ++node) {
    const Key noise = graph.key(Draw::noise).at(node);
    for (size_t column = 0; column < width; ++column) {
      const double value =
          centres[graph.communities()[node] * width + column] + gaussian(noise.at(column));
      writer.add(static_cast<float>(std::round(value * 100) / 100));
    }
  }
  writer.finish();
}

void write_ogb(const SyntheticGraph& graph, const fs::path& folder) {
  const GenerateOptions& options = graph.options();
  const fs::path raw = folder / "raw";
  write_column<uint64_t>(raw / "num-node-list", {{options.nodes}});
  write_column<uint64_t>(raw / "num-edge-list", {{write_ogb_edges(graph, raw / "edge")}});
  write_column<uint32_t>(raw / "node-label", graph.communities());
  if (options.features > 0) write_ogb_features(graph, raw / "node-feat");

  std::vector<uint32_t> ids = graph.shuffled_ids(Draw::splits);
  std::span<uint32_t> rest = ids;
  const std::array shares{options.train, options.valid, options.test};
  for (const graph::Split split : graph::all_splits) {
    const auto count = std::llround(shares.at(static_cast<size_t>(split)) * options.nodes);
    const auto members = rest.first(std::min(static_cast<size_t>(count), rest.size()));
    rest = rest.subspan(members.size());
    std::ranges::sort(members);
    write_column<uint32_t>(folder / "split" / "random" / name(split), members);
  }
}

/// A user's row. The community shows in each column, but too faintly to be told from one row.
std::string user_row(const SyntheticGraph& graph, uint32_t node) {
  constexpr std::array countries{"BR", "DE", "FR", "IN", "JP", "KE", "MX", "US"};
  const uint32_t community = graph.communities()[node];
  const Key centre = graph.key(Draw::centres).at(community);
  const Key noise = graph.key(Draw::noise).at(node);
  const auto around = [&](uint64_t column) {
    return 0.5 * gaussian(centre.at(column)) + gaussian(noise.at(column));
  };
  const size_t country = noise.at(2).unit() < 0.3
                             ? community % countries.size()
                             : static_cast<size_t>(noise.at(3).unit() * countries.size());
  const bool has_age = noise.at(4).unit() < 0.9;
  const bool has_label = graph.key(Draw::splits).at(node).unit() < 0.5;
  return strf("u{},{},{},{:.2f},{}\n", node, countries.at(country),
              has_age ? strf("{:.0f}", std::clamp(42 + 11 * around(0), 18.0, 90.0)) : "",
              std::exp(3 + around(1)), has_label ? strf("group-{}", community) : "");
}

void write_tables(const SyntheticGraph& graph, const fs::path& folder) {
  BufferedFile users(folder / "users.csv");
  users.add("user_id,country,age,spend,label\n");
  for (uint32_t node = 0; node < graph.options().nodes; ++node) users.add(user_row(graph, node));
  users.flush();

  BufferedFile friends(folder / "friends.csv");
  friends.add("user_id,friend_id\n");
  graph.for_each_edge(
      [&](uint32_t source, uint32_t target) { friends.add(strf("u{},u{}\n", source, target)); });
  friends.flush();
}

}  // namespace

void generate(const GenerateOptions& options) {
  if (options.communities > options.nodes) {
    fail("{} nodes cannot form {} communities; lower --communities", options.nodes,
         options.communities);
  }
  if (options.train + options.valid + options.test > 1 + 1e-9) {
    fail("--train, --valid and --test add up to more than 1");
  }
  constexpr const char* marker = "GENERATED.txt";
  StagedDirectory out(options.out, options.force, marker);
  (options.tables ? write_tables : write_ogb)(SyntheticGraph(options), out.draft());
  write_file(out.draft() / marker,
             strf("A synthetic graph from `drover generate`, with seed {}. Each edge is listed "
                  "once: partition it with --undirected.\n",
                  options.seed));
  out.commit();
}

}  // namespace drover::prepare
