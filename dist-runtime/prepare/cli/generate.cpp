#include "dist-runtime/prepare/cli/generate.hpp"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "dist-runtime/graph/manifest.hpp"
#include "dist-runtime/graph/npy_header.hpp"
#include "dist-runtime/graph/share.hpp"
#include "dist-runtime/prepare/partition/staged_directory.hpp"

namespace drover::prepare {
namespace {

enum class Draw : uint64_t { order, weights, edges, centres, noise, splits };

/// Writes STEM.csv, or STEM.npy.
template <class Number>
class TableWriter {
 public:
  TableWriter(const fs::path& stem, size_t width, bool npy)
      : path_(stem.native() + (npy ? ".npy" : ".csv")), width_(width), npy_(npy) {
    make_directories(stem.parent_path());
    file_ = open_file(path_, O_WRONLY | O_CREAT | O_EXCL);
    if (npy) pending_ = header();
  }

  void add(Number number) {
    ++count_;
    if (npy_) {
      pending_.append(reinterpret_cast<const char*>(&number), sizeof number);
    } else {
      std::array<char, 32> digits;
      pending_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
      pending_ += count_ % width_ == 0 ? '\n' : ',';
    }
    if (pending_.size() >= mib) write_all(file_.get(), std::exchange(pending_, {}), path_);
  }

  /// Returns the number of rows.
  uint64_t finish() {
    write_all(file_.get(), pending_, path_);
    if (npy_) write_all(open_file(path_, O_WRONLY).get(), header(), path_);
    return count_ / width_;
  }

 private:
  std::string header() const {
    return graph::npy_header(strf("<{}{}", std::is_integral_v<Number> ? 'i' : 'f', sizeof(Number)),
                             count_ / width_, width_);
  }

  std::string path_;
  size_t width_;
  bool npy_;
  Fd file_;
  std::string pending_;
  uint64_t count_ = 0;
};

template <class Number>
void write_column(const fs::path& stem, std::span<const Number> numbers) {
  TableWriter<Number> writer(stem, 1, false);
  for (const Number number : numbers) writer.add(number);
  writer.finish();
}

double gaussian(Key key) {
  return std::sqrt(-2 * std::log(1 - key.at(0).unit())) *
         std::cos(2 * std::numbers::pi * key.at(1).unit());
}

/// Nodes are laid out community by community; their ids are a shuffle of their positions.
class Generator {
 public:
  explicit Generator(const GenerateOptions& options)
      : options_(options),
        id_at_(shuffled_ids(Draw::order)),
        community_of_(options.nodes),
        weight_before_(size_t{options.nodes} + 1) {
    for (uint32_t community = 0; community < options.communities; ++community) {
      const graph::Share places = graph::share_of(options.nodes, community, options.communities);
      for (uint64_t place = places.first; place < places.first + places.count; ++place) {
        community_of_[id_at_[place]] = community;
        const double pareto =
            std::pow(1 - key(Draw::weights).at(place).unit(), -1 / (options.exponent - 1));
        weight_before_[place + 1] = weight_before_[place] + std::min(pareto, options.max_weight);
      }
    }
  }

  void write(const fs::path& folder) const {
    const fs::path raw = folder / "raw";
    write_column<uint64_t>(raw / "num-node-list", {{options_.nodes}});
    write_column<uint64_t>(raw / "num-edge-list", {{write_edges(raw / "edge")}});
    write_column<uint32_t>(raw / "node-label", community_of_);
    if (options_.features > 0) write_features(raw / "node-feat");

    std::vector<uint32_t> ids = shuffled_ids(Draw::splits);
    std::span<uint32_t> rest = ids;
    const std::array shares{options_.train, options_.valid, options_.test};
    for (const graph::Split split : graph::all_splits) {
      const auto count = std::llround(shares.at(static_cast<size_t>(split)) * options_.nodes);
      const auto members = rest.first(std::min(static_cast<size_t>(count), rest.size()));
      rest = rest.subspan(members.size());
      std::ranges::sort(members);
      write_column<uint32_t>(folder / "split" / "random" / name(split), members);
    }
  }

 private:
  Key key(Draw draw) const {
    return Key(options_.seed, Purpose::generation).at(static_cast<uint64_t>(draw));
  }

  std::vector<uint32_t> shuffled_ids(Draw draw) const {
    std::vector<uint32_t> ids(options_.nodes);
    std::iota(ids.begin(), ids.end(), 0);
    shuffle(std::span(ids), key(draw));
    return ids;
  }

  /// A node from these places, in proportion to its weight.
  uint32_t pick(graph::Share places, Key draw) const {
    const auto bounds = std::span(weight_before_).subspan(places.first, places.count + 1);
    const double point = std::lerp(bounds.front(), bounds.back(), draw.unit());
    const auto after = std::upper_bound(bounds.begin() + 1, bounds.end() - 1, point);
    return id_at_[places.first + static_cast<size_t>(after - bounds.begin()) - 1];
  }

  uint64_t write_edges(const fs::path& path) const {
    TableWriter<int64_t> writer(path, 2, options_.npy);
    const graph::Share everywhere{.first = 0, .count = options_.nodes};
    const auto draws = static_cast<uint64_t>(options_.degree * options_.nodes / 2);

    for (uint64_t edge = 0; edge < draws; ++edge) {
      const Key draw = key(Draw::edges).at(edge);
      const uint32_t source = pick(everywhere, draw.at(0));
      const graph::Share community =
          graph::share_of(options_.nodes, community_of_[source], options_.communities);
      const uint32_t target =
          pick(draw.at(1).unit() < options_.inside ? community : everywhere, draw.at(2));
      if (source == target) continue;
      writer.add(source);
      writer.add(target);
    }
    return writer.finish();
  }

  void write_features(const fs::path& path) const {
    const size_t width = options_.features;
    std::vector<double> centres(options_.communities * width);
    for (size_t at = 0; at < centres.size(); ++at) {
      centres[at] = options_.signal * gaussian(key(Draw::centres).at(at));
    }
    TableWriter<float> writer(path, width, options_.npy);
    for (uint32_t node = 0; node < options_.nodes; ++node) {
      const Key noise = key(Draw::noise).at(node);
      for (size_t column = 0; column < width; ++column) {
        const double value =
            centres[community_of_[node] * width + column] + gaussian(noise.at(column));
        writer.add(static_cast<float>(std::round(value * 100) / 100));
      }
    }
    writer.finish();
  }

  const GenerateOptions& options_;
  std::vector<uint32_t> id_at_;
  std::vector<uint32_t> community_of_;
  std::vector<double> weight_before_;
};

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
  Generator(options).write(out.draft());
  write_file(out.draft() / marker,
             strf("A synthetic graph from `drover generate`, with seed {}. Each edge is listed "
                  "once: partition it with --undirected.\n",
                  options.seed));
  out.commit();
}

}  // namespace drover::prepare
