#include "dist-runtime/data/sampling/edge_table.hpp"

#include <numeric>

namespace drover::data {

using graph::array::ExampleField;

void EdgeRows::append(const EdgeRows& from, size_t row) {
  const auto copy = [&](const auto& all, auto& to) {
    const auto some =
        std::span(all).subspan(row * (all.size() / from.size()), all.size() / from.size());
    to.insert(to.end(), some.begin(), some.end());
  };
  copy(from.ends, ends);
  copy(from.ids, ids);
  copy(from.times, times);
  copy(from.labels, labels);
  copy(from.features, features);
}

EdgeTable::EdgeTable(GraphAccess graph, size_t edge_type, std::optional<graph::Split> split)
    : graph_(graph), type_(edge_type), split_(split) {
  const std::string name = graph::array::examples(edge_type, split, ExampleField::ends);
  uint64_t end = 0;
  for (const graph::PartSpec& part : graph.manifest().parts)
    ends_.push_back(end += part.rows(name));
}

graph::Share EdgeTable::share_of(int part) const {
  const uint64_t first = part == 0 ? 0 : ends_.at(part - 1);
  return {.first = first, .count = ends_.at(part) - first};
}

template <class Element>
void EdgeTable::fetch_field(ExampleField field, std::span<const uint64_t> positions,
                            std::vector<Element>& out) const {
  const std::string name = graph::array::examples(type_, split_, field);
  std::vector<uint64_t> rows;
  for (size_t done = 0; done < positions.size(); done += rows.size()) {
    const auto part =
        static_cast<int>(std::ranges::upper_bound(ends_, positions[done]) - ends_.begin());
    const graph::ArraySpec& array = graph_.manifest().parts.at(part).arrays.at(name);
    const size_t bytes = array.bytes() / array.rows;
    out.resize(positions.size() * bytes / sizeof(Element));
    const auto most = positions.subspan(done).first(
        std::min(positions.size() - done, rows_per_call(std::max(bytes, sizeof(uint64_t)))));
    rows.assign(most.begin(), std::ranges::lower_bound(most, ends_[part]));
    for (uint64_t& row : rows) row -= share_of(part).first;

    const auto room =
        std::as_writable_bytes(std::span(out)).subspan(done * bytes, rows.size() * bytes);
    if (const size_t host = graph_.book.host_of_part(part); host != graph_.host) {
      graph_.servers.start(host, GatherRows{part, name, rows}, room);
      continue;
    }
    const std::byte* stored =
        std::ranges::find(graph_.shard.parts(), part, &graph::Part::number)->bytes(name).data();
    for (std::byte* next = room.data(); const uint64_t row : rows)
      next = std::copy_n(stored + row * bytes, bytes, next);
  }
}

EdgeRows EdgeTable::fetch(std::span<const uint64_t> positions) const {
  const graph::EdgeType& type = graph_.manifest().edge_types.at(type_);
  EdgeRows rows;
  fetch_field(ExampleField::ends, positions, rows.ends);
  fetch_field(ExampleField::ids, positions, rows.ids);
  if (type.timed) fetch_field(ExampleField::times, positions, rows.times);
  if (!type.labels.empty()) fetch_field(ExampleField::labels, positions, rows.labels);
  if (!type.features.empty()) fetch_field(ExampleField::features, positions, rows.features);
  graph_.servers.wait();
  return rows;
}

void EdgeTable::for_each(graph::Share run,
                         const std::function<bool(const EdgeRows&)>& visit) const {
  constexpr uint64_t at_once = 4096;
  std::vector<uint64_t> positions;
  for (uint64_t done = 0; done < run.count; done += at_once) {
    positions.resize(std::min(at_once, run.count - done));
    std::iota(positions.begin(), positions.end(), run.first + done);
    if (!visit(fetch(positions))) return;
  }
}

}  // namespace drover::data
