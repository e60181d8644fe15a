#include "dist-runtime/data/sampling/edge_picker.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/data/sampling/positions.hpp"

namespace drover::data {
namespace {

template <class Element>
Element* writable(std::span<const Element> array) {
  return const_cast<Element*>(array.data());
}

template <class Element>
const Element* data_or_null(std::span<const Element> array) {
  return array.empty() ? nullptr : array.data();
}

bool replaces(const EdgeOptions& options) {
  return options.replace != 0 && options.fanout >= 0;
}

void check_call(const graph::Manifest& manifest, const graph::Shard& shard, const SampleEdges& call,
                size_t most_bytes) {
  const EdgeOptions& options = call.options;
  if (!call.times.empty() && call.times.size() != call.nodes.size())
    fail("the request lacks a time for each node");
  const auto lacks_times = [](const graph::Part& part) {
    return part.messages().times.size() < part.messages().count();
  };
  if (!call.times.empty() &&
      (!manifest.timeline || std::ranges::any_of(shard.parts(), lacks_times)))
    fail("the edges have no times");
  if (replaces(options) && call.nodes.size() * options.fanout > most_bytes / sizeof(uint64_t))
    fail("the sampled neighbourhoods are too large");
  if (options.weights == edge_field::none || options.weights == edge_field::weight) return;
  const graph::ColumnSpec& column = column_of(manifest, options.relation, options.weights);
  if (column.width() != 1 || (column.type != ElementType::f32 && column.type != ElementType::f64))
    fail("the weights in {} must be one float32 or float64 an edge", in_quotes(column.name));
}

Key key_of(const SampleEdges& call, size_t at) {
  const Key key = call.options.key.at(index(call.nodes[at]));
  return call.times.empty() ? key : key.at(static_cast<uint64_t>(call.times[at]));
}

/// How many of the ascending times are below `limit`.
uint32_t count_before(const graph::Time* times, uint32_t size, graph::Time limit) {
  if (size == 0) return 0;
  uint32_t first = 0;
  for (uint32_t count = size; count > 1; count -= count / 2)
    first += times[first + count / 2] < limit ? count / 2 : 0;
  return first + (times[first] < limit ? 1 : 0);
}

/// Fills `places` with uniform draws below `size`, which are distinct unless `replace`.
void draw_places(uint32_t size, bool replace, Key key, std::vector<uint64_t>& taken,
                 std::span<uint32_t> places) {
  const auto count = static_cast<uint32_t>(places.size());
  if (replace) {
    for (uint32_t pick = 0; pick < count; ++pick)
      places[pick] = static_cast<uint32_t>(key.at(pick).below(size));
  } else if (count < size) {
    pick_positions(size, count, key, taken, places.data());
  } else {
    std::iota(places.begin(), places.end(), 0U);
  }
}

}  // namespace

EdgePicker::EdgePicker(const graph::Manifest& manifest, const graph::Shard& shard,
                       const Cache* cache)
    : manifest_(manifest), shard_(shard), cache_(cache) {}

// Not in the constructor, since a loader may be opened before the cache is filled.
void EdgePicker::list_parts() {
  uint32_t node = 0;
  uint64_t id = 0;
  for (int number = 0; number < std::ssize(manifest_.parts); ++number) {
    const graph::PartSpec& spec = manifest_.parts[number];
    const uint32_t first = std::exchange(node, node + spec.node_count());
    Lists lists{.part = number, .first_id = std::exchange(id, id + spec.message_count())};
    const auto own = std::ranges::find(shard_.parts(), number, &graph::Part::number);
    if (first == node || (own == shard_.parts().end() && cache_ == nullptr)) continue;
    if (own != shard_.parts().end()) {
      const graph::EdgeLists& edges = own->messages();
      lists.own = &*own;
      lists.offsets = edges.offsets.data();
      lists.sources = edges.sources.data();
      lists.relations = data_or_null(edges.relations);
      lists.ids = data_or_null(edges.ids);
      lists.rows = data_or_null(edges.rows);
      lists.times = data_or_null(edges.times);
    } else {
      lists.offsets = cache_->offsets(graph::NodeId{first});
      lists.base = *lists.offsets;
      lists.sources = cache_->sources() + lists.base;
      lists.relations = cache_->relations() == nullptr ? nullptr : cache_->relations() + lists.base;
      lists.ids = reinterpret_cast<const uint32_t*>(cache_->array(number, graph::array::edge_ids));
      lists.rows =
          reinterpret_cast<const uint32_t*>(cache_->array(number, graph::array::edge_rows));
      lists.times =
          reinterpret_cast<const graph::Time*>(cache_->array(number, graph::array::edge_times));
    }
    begins_.push_back(first);
    parts_.push_back(std::move(lists));
  }
  for (const graph::EdgeType& type : manifest_.edge_types) {
    features_.push_back(type.features.empty() ? std::nullopt
                                              : type.find_column(graph::edge_features_column));
    weights_.push_back(type.weighted ? type.find_column(graph::edge_weight_column) : std::nullopt);
  }
}

const std::byte* EdgePicker::row_of(Lists& lists, uint64_t edge, uint32_t column,
                                    size_t bytes) const {
  if (lists.columns.empty()) lists.columns.resize(manifest_.relations());
  std::vector<const std::byte*>& arrays = lists.columns[lists.relation(edge)];
  if (arrays.empty()) {
    for (const graph::ColumnSpec& spec : manifest_.edge_columns(lists.relation(edge))) {
      arrays.push_back(lists.own != nullptr ? lists.own->bytes(spec.array).data()
                                            : cache_->array(lists.part, spec.array));
    }
  }
  return arrays[column] + (lists.rows == nullptr ? edge : lists.rows[edge]) * bytes;
}

double EdgePicker::weight_of(Lists& lists, uint64_t edge, uint32_t column) const {
  const size_t type = lists.relation(edge) % manifest_.edge_types.size();
  if (column == edge_field::weight && !weights_[type]) return 1;
  column = column == edge_field::weight ? weights_[type].value_or(0) : column;
  const double weight =
      manifest_.edge_types[type].columns[column].type == ElementType::f32
          ? *reinterpret_cast<const float*>(row_of(lists, edge, column, sizeof(float)))
          : *reinterpret_cast<const double*>(row_of(lists, edge, column, sizeof(double)));
  if (!std::isfinite(weight) || weight < 0) {
    fail("an edge of {} has the weight {}; weights must be finite, and 0 or more",
         in_quotes(manifest_.edge_types[type].name), weight);
  }
  return weight;
}

void EdgePicker::find_ranges(const SampleEdges& call) {
  const auto locate = [&](graph::NodeId node) -> std::pair<Lists*, const uint64_t*> {
    size_t part = 0;  // A search without branches, since a node's part cannot be predicted.
    for (size_t count = begins_.size(); count > 1; count -= count / 2)
      part += begins_[part + count / 2] <= index(node) ? count / 2 : 0;
    return {&parts_[part], parts_[part].offsets + (index(node) - begins_[part])};
  };
  constexpr size_t lookahead = 16;
  ranges_.resize(call.nodes.size());
  for (size_t at = 0; at < call.nodes.size(); ++at) {
    if (at + lookahead < call.nodes.size())
      __builtin_prefetch(locate(call.nodes[at + lookahead]).second);
    const auto [lists, offsets] = locate(call.nodes[at]);
    uint64_t begin = offsets[0] - lists->base;
    uint64_t end = offsets[1] - lists->base;
    if (lists->relations != nullptr && call.options.relation != all_relations) {
      const auto [first, last] =
          std::equal_range(lists->relations + begin, lists->relations + end, call.options.relation);
      begin = first - lists->relations;
      end = last - lists->relations;
    }
    ranges_[at] = {lists, begin, static_cast<uint32_t>(end - begin)};
  }
}

void EdgePicker::narrow(const SampleEdges& call, uint32_t* counts, uint32_t* degrees) {
  constexpr size_t lookahead = 8;
  const auto fanout = static_cast<uint32_t>(call.options.fanout);  // -1 becomes "no limit".
  for (size_t at = 0; at < ranges_.size(); ++at) {
    auto& [lists, begin, size] = ranges_[at];
    if (!call.times.empty()) {
      const Range& next = ranges_[std::min(at + lookahead, ranges_.size() - 1)];
      for (const uint32_t quarter : {1, 2, 3})
        __builtin_prefetch(next.lists->times + next.begin + uint64_t{next.size} * quarter / 4);
      size = count_before(lists->times + begin, size, call.times[at]);
    }
    degrees[at] = size;
    if (call.options.last != 0 && size > fanout) begin += std::exchange(size, fanout) - fanout;
    counts[at] = replaces(call.options) && size > 0 ? fanout : std::min(size, fanout);
  }
}

void EdgePicker::find_runs(Range all, const graph::Time* before,
                           std::span<const ExcludedEdge> left_out) {
  const Lists& lists = *all.lists;
  runs_.clear();
  const uint64_t last = all.begin + all.size;
  for (uint64_t begin = all.begin, next = last; begin < last; begin = next) {
    if (const uint16_t* relations = lists.relations)
      next = std::upper_bound(relations + begin, relations + last, relations[begin]) - relations;
    uint64_t end = next;
    if (before != nullptr)
      end = begin + count_before(lists.times + begin, static_cast<uint32_t>(end - begin), *before);
    const auto close_run = [&](uint64_t at) {
      if (at > begin) runs_.push_back({all.lists, begin, static_cast<uint32_t>(at - begin)});
      begin = at + 1;
    };
    for (uint64_t edge = begin; edge < end && !left_out.empty(); ++edge) {
      if (std::ranges::binary_search(left_out, lists.sources[edge], {}, &ExcludedEdge::source))
        close_run(edge);
    }
    close_run(end);
  }
}

void EdgePicker::pick_latest(uint32_t fanout, Range all) {
  // The runs give their latest edges in turn. `each` is the most that all can give in full turns.
  const auto total = [&](uint32_t each) {
    uint64_t sum = 0;
    for (const Range& run : runs_) sum += std::min(run.size, each);
    return sum;
  };
  const uint32_t each =
      *std::ranges::partition_point(std::views::iota(0U, std::min(fanout, all.size)),
                                    [&](uint32_t turns) { return total(turns + 1) <= fanout; });
  // What is left goes to the runs whose next edges are the latest, and among equals by name, so
  // that the order of a graph's relations does not matter.
  const auto precedence = [&](const Range& run) {
    const uint64_t edge = run.begin + run.size - each - 1;
    const uint32_t relation = all.lists->relation(edge);
    const graph::EdgeType& type = manifest_.type_of(relation);
    return std::tuple(all.lists->times == nullptr ? 0 : ~all.lists->times[edge],
                      std::string_view(type.name), std::string_view(type.source),
                      std::string_view(type.target), relation, edge);
  };
  const uint64_t spare = fanout - total(each);
  const auto gets_one_more = [&](const Range& run) {
    return spare > 0 && run.size > each &&
           std::cmp_less(std::ranges::count_if(runs_,
                                               [&](const Range& other) {
                                                 return other.size > each &&
                                                        precedence(other) < precedence(run);
                                               }),
                         spare);
  };
  for (const Range& run : runs_) {
    const uint32_t more = gets_one_more(run) ? 1 : 0;
    const auto end = static_cast<uint32_t>(run.begin - all.begin) + run.size;
    for (uint32_t place = end - std::min(run.size, each + more); place < end; ++place)
      picks_.push_back(place);
  }
}

void EdgePicker::pick_by_weight(const EdgeOptions& options, Key key, Range all) {
  weighted_.clear();
  double sum = 0;
  for (const Range& run : runs_) {
    for (uint64_t edge = run.begin; edge < run.begin + run.size; ++edge) {
      const double weight = weight_of(*all.lists, edge, options.weights);
      const auto place = static_cast<uint32_t>(edge - all.begin);
      if (weight == 0) continue;
      // Without replacement, the edges race, each with an exponential clock of its weight's rate.
      const double draw = (static_cast<double>(key.at(place).bits() >> 11) + 0.5) * 0x1p-53;
      weighted_.emplace_back(replaces(options) ? sum += weight : -std::log(draw) / weight, place);
    }
  }
  if (replaces(options)) {
    for (int32_t pick = 0; pick < options.fanout && !weighted_.empty(); ++pick) {
      const double draw = static_cast<double>(key.at(pick).bits() >> 11) * 0x1p-53 * sum;
      picks_.push_back(
          std::lower_bound(weighted_.begin(), weighted_.end() - 1, std::pair(draw, 0U))->second);
    }
    return;
  }
  const size_t count = std::min<size_t>(weighted_.size(), static_cast<uint32_t>(options.fanout));
  std::ranges::nth_element(weighted_, weighted_.begin() + static_cast<ptrdiff_t>(count));
  for (const auto& [clock, place] : std::span(weighted_).first(count)) picks_.push_back(place);
  std::ranges::sort(std::span(picks_).last(count));
}

void EdgePicker::pick_uniformly(const EdgeOptions& options, Key key, Range all, uint32_t degree) {
  const auto fanout = static_cast<uint32_t>(options.fanout);
  const uint32_t count = replaces(options) && degree > 0 ? fanout : std::min(degree, fanout);
  picks_.resize(picks_.size() + count);
  const auto picks = std::span(picks_).last(count);
  draw_places(degree, replaces(options), key, taken_, picks);
  if (count != degree || replaces(options)) std::ranges::sort(picks);
  uint32_t passed = 0;
  for (auto run = runs_.begin(); uint32_t& pick : picks) {
    for (; pick - passed >= run->size; ++run) passed += run->size;
    pick += static_cast<uint32_t>(run->begin - all.begin) - passed;
  }
}

void EdgePicker::pick_in_detail(const SampleEdges& call, uint32_t* counts, uint32_t* degrees) {
  picks_.clear();
  std::span<const ExcludedEdge> left_out = call.left_out;
  for (size_t at = 0; at < ranges_.size(); ++at) {
    size_t own = 0;
    while (own < left_out.size() && std::cmp_equal(left_out[own].place, at)) ++own;
    find_runs(ranges_[at], call.times.empty() ? nullptr : &call.times[at],
              std::exchange(left_out, left_out.subspan(own)).first(own));
    degrees[at] = 0;
    for (const Range& run : runs_) degrees[at] += run.size;
    const size_t before = picks_.size();
    if (call.options.last != 0) {
      pick_latest(static_cast<uint32_t>(call.options.fanout), ranges_[at]);
    } else if (call.options.weights != edge_field::none && call.options.fanout != 0) {
      pick_by_weight(call.options, key_of(call, at), ranges_[at]);
    } else {
      pick_uniformly(call.options, key_of(call, at), ranges_[at], degrees[at]);
    }
    counts[at] = static_cast<uint32_t>(picks_.size() - before);
    if (picks_.size() > max_reply_bytes) fail("the sampled neighbourhoods are too large");
  }
}

void EdgePicker::pick(const SampleEdges& call, size_t most_bytes, Buffer<uint64_t>& out) {
  const EdgeOptions& options = call.options;
  const std::vector<size_t> row_bytes = edge_row_bytes(manifest_, options.relation, call.columns);
  check_call(manifest_, shard_, call, most_bytes);
  if (parts_.empty()) list_parts();
  find_ranges(call);
  const size_t node_words = words_for(ranges_.size() * sizeof(uint32_t));
  out.assign(2 * node_words, 0);
  auto* counts = reinterpret_cast<uint32_t*>(out.data());
  auto* degrees = reinterpret_cast<uint32_t*>(out.data() + node_words);
  const bool in_detail = (options.relation == all_relations && manifest_.relations() > 1) ||
                         (options.weights != edge_field::none && options.last == 0) ||
                         !call.left_out.empty();
  in_detail ? pick_in_detail(call, counts, degrees) : narrow(call, counts, degrees);

  const size_t edges = std::accumulate(counts, counts + ranges_.size(), size_t{0});
  size_t words = out.size() + words_for(edges * sizeof(uint32_t)) + edges;
  for (const size_t bytes : row_bytes) words += words_for(edges * bytes);
  if (edges > INT32_MAX || words > most_bytes / sizeof(uint64_t))
    fail("the sampled neighbourhoods are too large");
  out.resize(words);
  const PickedEdges picked(out, ranges_.size(), row_bytes);
  if (edges % 2 == 1) writable(picked.sources)[edges] = {};  // The padding goes on the wire too.
  picks_.resize(edges);
  gather_sources(call, picked, in_detail);
  for (size_t at = 0; at < call.columns.size(); ++at) {
    const std::span column(writable(picked.columns[at]), picked.columns[at].size());
    if (!column.empty()) gather_column(call.columns[at], picked, column);
  }
}

// The work is nearly all waiting for memory, so each group's is requested before it is read.
void EdgePicker::gather_sources(const SampleEdges& call, const PickedEdges& picked,
                                bool are_picked) {
  constexpr size_t group = 32;
  graph::NodeId* sources = writable(picked.sources);
  int64_t* ids = writable(picked.ids);
  uint32_t* ahead = picks_.data();
  const uint32_t* behind = ahead;
  for (size_t first = 0; first < ranges_.size(); first += group) {
    const size_t last = std::min(first + group, ranges_.size());
    for (size_t at = first; at < last; ++at) {
      const auto [lists, begin, size] = ranges_[at];
      const uint32_t count = picked.counts[at];
      if (!are_picked)
        draw_places(size, replaces(call.options), key_of(call, at), taken_, {ahead, count});
      // Picks are mostly in a few lines of memory, and then it is cheaper to ask for those.
      const bool is_dense = size <= 8 * count;
      for (uint32_t step = 0; step < (is_dense ? size / 16 + 2 : count) && count > 0; ++step) {
        const uint64_t edge = begin + (is_dense ? std::min(16 * step, size - 1) : ahead[step]);
        __builtin_prefetch(lists->sources + edge);
        if (lists->ids != nullptr) __builtin_prefetch(lists->ids + edge);
      }
      ahead += count;
    }
    for (size_t at = first; at < last; ++at) {
      const auto [lists, begin, size] = ranges_[at];
      const graph::NodeId* stored = lists->sources + begin;
      const uint32_t* stored_ids = lists->ids;
      const uint64_t first_id = lists->first_id + begin;
      for (const uint32_t pick :
           std::span(std::exchange(behind, behind + picked.counts[at]), picked.counts[at])) {
        *sources++ = stored[pick];
        *ids++ = static_cast<int64_t>(stored_ids != nullptr ? stored_ids[begin + pick]
                                                            : first_id + pick);
      }
    }
  }
}

void EdgePicker::gather_column(uint32_t column, const PickedEdges& picked,
                               std::span<std::byte> out) {
  const size_t bytes = out.size() / picks_.size();
  const auto for_each_pick = [&](auto copy) {
    std::byte* row = out.data();
    const uint32_t* pick = picks_.data();
    for (size_t at = 0; at < ranges_.size(); ++at) {
      for (uint32_t left = picked.counts[at]; left > 0; --left, row += bytes)
        copy(*ranges_[at].lists, ranges_[at].begin + *pick++, row);
    }
    std::fill_n(row, -out.size() % sizeof(uint64_t), std::byte{0});
  };
  if (column == edge_field::relation) {
    for_each_pick([](const Lists& lists, uint64_t edge, std::byte* row) {
      *reinterpret_cast<uint32_t*>(row) = lists.relation(edge);
    });
  } else if (column == edge_field::time) {
    for_each_pick([](const Lists& lists, uint64_t edge, std::byte* row) {
      *reinterpret_cast<graph::Time*>(row) =
          lists.times == nullptr ? graph::timeless : lists.times[edge];
    });
  } else if (column == edge_field::features) {
    for_each_pick([&](Lists& lists, uint64_t edge, std::byte* row) {
      const size_t type = lists.relation(edge) % manifest_.edge_types.size();
      const size_t own = manifest_.edge_types[type].feature_width() * sizeof(float);
      if (const auto stored = features_[type])
        std::memcpy(row, row_of(lists, edge, *stored, own), own);
      std::fill(row + own, row + bytes, std::byte{0});
    });
  } else {
    // The rows are found a few ahead of their copying, and requested from memory meanwhile.
    std::array<const std::byte*, 32> ahead{};
    size_t found = 0;
    const auto copy = [&](size_t at) {
      std::memcpy(&out[at * bytes], ahead[at % ahead.size()], bytes);
    };
    for_each_pick([&](Lists& lists, uint64_t edge, std::byte*) {
      if (found >= ahead.size()) copy(found - ahead.size());
      __builtin_prefetch(ahead[found++ % ahead.size()] = row_of(lists, edge, column, bytes));
    });
    for (size_t at = found - std::min(found, ahead.size()); at < found; ++at) copy(at);
  }
}

}  // namespace drover::data
