#include "dist-runtime/prepare/partition/message_writer.hpp"

#include <deque>

#include "dist-runtime/prepare/ingest/external_sort.hpp"
#include "dist-runtime/prepare/partition/array_writer.hpp"

namespace drover::prepare {
namespace {

/// Its fields are in the order by which messages are stored. Its ends are InputIds.
struct Message {
  uint32_t target = 0;
  uint32_t relation = 0;
  graph::Time time = graph::timeless;
  uint32_t rank = 0;  ///< Among those of one time.
  uint32_t source = 0;
  uint32_t id = 0;

  auto operator<=>(const Message&) const = default;
};

Directions directions_of(const CutGraph& graph) {
  if (graph.two_way != nullptr) return Directions::with_inverses;
  return graph.undirected ? Directions::both : Directions::as_given;
}

/// The hash of each node's original id, by InputId.
std::vector<uint32_t> hash_ids(const InputGraph& graph) {
  std::vector<uint32_t> hashes;
  hashes.reserve(graph.node_count());
  for (const InputNodes& nodes : graph.nodes) {
    for (uint32_t node = 0; node < nodes.ids.size(); ++node)
      hashes.push_back(static_cast<uint32_t>(nodes.id_hash(node)));
  }
  return hashes;
}

/// Puts an edge's rows of its type's columns end to end.
void gather_columns(const InputGraph& graph, const EdgeRow& row, EdgeValues values,
                    std::vector<std::byte>& bytes) {
  const auto add = [&](std::span<const std::byte> more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
  };
  const graph::EdgeType& type = graph.edge_types[row.edge.tag.type()];
  bytes.clear();
  if (graph.edge_tensors.empty()) {
    add(std::as_bytes(values.features));
    if (type.weighted) add(std::as_bytes(std::span(&row.weight, 1)));
    if (type.timed) add(std::as_bytes(std::span(&row.time, 1)));
    return;
  }
  for (size_t column = 0; column < type.columns.size(); ++column) {
    const uint64_t size = type.columns[column].row_bytes();
    add(graph.edge_tensors[row.edge.tag.type()].columns[column].bytes().subspan(row.id * size,
                                                                                size));
  }
}

class MessageWriter {
 public:
  MessageWriter(const fs::path& directory, const CutGraph& graph,
                std::span<const graph::NodeId> new_id, graph::Manifest& manifest)
      : graph_(graph),
        input_(graph.input),
        new_id_(new_id),
        directions_(directions_of(graph)),
        types_(arc_types(input_, directions_)),
        hashes_(hash_ids(input_)),
        relations_(types_.size() * (graph.two_way != nullptr ? 2 : 1)) {
    const auto open = [&](const std::string& name, ElementType type, bool wanted = true) {
      return wanted ? &writers_.emplace_back(directory, manifest, name, type, 1, 4) : nullptr;
    };
    const std::string prefix = graph.two_way != nullptr ? graph::array::two_way : "";
    const bool typed = relations_.size() > 1;
    offsets_ = open(prefix + graph::array::offsets, ElementType::u64);
    sources_ = open(prefix + graph::array::sources, ElementType::u32);
    edge_types_ = open(prefix + graph::array::edge_types, ElementType::u16, typed);
    cut_hashes_ = open(graph::array::cut_hashes, ElementType::u32, !input_.has_edge_splits);
    ids_ = open(graph::array::edge_ids, ElementType::u32);
    rows_ = open(graph::array::edge_rows, ElementType::u32, typed && manifest.has_edge_columns());
    times_ = open(graph::array::edge_times, ElementType::i64, input_.timeline.has_value());
    for (size_t number = 0; number < relations_.size(); ++number) {
      relations_[number].rows.resize(rows_ != nullptr ? graph.parts : 0);
      std::vector<graph::ColumnSpec>& columns = manifest.edge_types[number % types_.size()].columns;
      for (size_t at = 0; at < columns.size(); ++at) {
        const std::string array = graph::array::edge_column(number, at);
        if (number < types_.size()) columns[at].array = array;
        writers_.emplace_back(directory, manifest, array, columns[at].type, columns[at].width(),
                              relations_.size());
        relations_[number].columns.emplace_back(&writers_.back(), columns[at].row_bytes());
      }
    }
  }

  void write(const Workspace& workspace) {
    ExternalSort<Message> messages(workspace, graph_.room);
    const uint64_t count = add_messages(messages, workspace);
    for (int part = 0; part < graph_.parts; ++part) offsets_->append_one(part, uint64_t{0});
    std::optional<Message> last;
    uint64_t done = 0;
    std::move(messages).drain([&](const Message& message, std::span<const std::byte> columns) {
      if (done++ % 65536 == 0) workspace.progress("writing messages", done, count);
      const bool repeats = last && last->target == message.target &&
                           last->relation == message.relation && last->source == message.source;
      if (repeats && !types_[message.relation % types_.size()].keeps_repeats) return;
      end_lists_before(message.target);
      append(message, columns);
      last = message;
    });
    end_lists_before(new_id_.size());
    std::ranges::for_each(writers_, &ArrayWriter::finish);
  }

 private:
  struct Relation {
    std::vector<std::pair<ArrayWriter*, uint64_t>> columns;  ///< Each with the bytes of a row.
    std::vector<uint32_t> rows;                              ///< By part: how many are written.
  };

  /// Returns how many there are.
  uint64_t add_messages(ExternalSort<Message>& messages, const Workspace& workspace) const {
    std::vector<std::array<std::span<const graph::Time>, 2>> end_times;
    end_times.reserve(types_.size());
    for (const graph::EdgeType& type : input_.edge_types) {
      end_times.push_back({input_.nodes[input_.node_type(type.source)].times,
                           input_.nodes[input_.node_type(type.target)].times});
    }
    uint64_t count = 0;
    std::vector<std::byte> columns;
    input_.for_each_edge_row(
        workspace, "sorting messages",
        [&](const EdgeRow& row, EdgeValues values) {
          const auto [source, target, tag] = row.edge;
          if (!tag.carries_messages()) return;
          gather_columns(input_, row, values, columns);
          const graph::Time own = visible_time(row);
          const auto add = [&](uint32_t from, uint32_t to, size_t relation,
                               graph::Time source_time) {
            messages.add({.target = to,
                          .relation = static_cast<uint32_t>(relation),
                          .time = std::max(own, source_time),
                          .rank = rank_of(from, row.id),
                          .source = from,
                          .id = row.id},
                         columns);
            ++count;
          };
          const auto time_of = [&](size_t end, uint32_t node) {
            const std::span<const graph::Time> times = end_times[tag.type()].at(end);
            return times.empty() ? graph::timeless : times[node];
          };
          const ArcType& type = types_[tag.type()];
          const uint32_t from = type.source + source;
          const uint32_t to = type.target + target;
          add(from, to, tag.type(), time_of(0, source));
          // What a row refers to is part of it, also if the two have one time.
          const bool is_own = input_.references.contains(tag.type()) &&
                              time_of(1, target) == time_of(0, source) &&
                              time_of(0, source) != graph::timeless;
          if (directions_ == Directions::with_inverses ||
              (directions_ == Directions::both && from != to))
            add(to, from, type.reverse, time_of(1, target) - (is_own ? 1 : 0));
        },
        Reading::last);
    return count;
  }

  /// A held-out example carries no message until the splits before its own are over.
  graph::Time visible_time(const EdgeRow& row) const {
    if (!row.split || row.time == graph::timeless) return row.time;
    return std::max(row.time, input_.visible_from.at(static_cast<size_t>(*row.split)));
  }

  /// With times, the order must not depend on the cut, or on later data. PyG's is by edge.
  uint32_t rank_of(uint32_t source, uint32_t id) const {
    if (!input_.timeline) return index(new_id_[source]);
    return input_.edge_tensors.empty() ? hashes_[source] : id;
  }

  void end_lists_before(size_t node) {
    for (; ended_ < node; ++ended_) {
      const uint16_t part = graph_.part_of[ended_];
      offsets_->append_one(part, sources_->bytes(part) / sizeof(graph::NodeId));
    }
  }

  void append(const Message& message, std::span<const std::byte> columns) {
    const uint16_t part = graph_.part_of[message.target];
    Relation& relation = relations_[message.relation];
    sources_->append_one(part, new_id_[message.source]);
    ids_->append_one(part, message.id);
    if (edge_types_ != nullptr)
      edge_types_->append_one(part, static_cast<uint16_t>(message.relation));
    if (cut_hashes_ != nullptr && graph_.part_of[message.source] != part)
      cut_hashes_->append_one(part, hashes_[message.source]);
    if (rows_ != nullptr) rows_->append_one(part, relation.rows[part]++);
    if (times_ != nullptr) times_->append_one(part, message.time);
    for (const auto& [writer, bytes] : relation.columns) {
      writer->append(part, columns.first(bytes));
      columns = columns.subspan(bytes);
    }
  }

  const CutGraph& graph_;
  const InputGraph& input_;
  std::span<const graph::NodeId> new_id_;
  Directions directions_;
  std::vector<ArcType> types_;
  std::vector<uint32_t> hashes_;
  std::vector<Relation> relations_;
  std::deque<ArrayWriter> writers_;
  // Null for an array that the graph does without.
  ArrayWriter* offsets_ = nullptr;
  ArrayWriter* sources_ = nullptr;
  ArrayWriter* edge_types_ = nullptr;
  ArrayWriter* cut_hashes_ = nullptr;
  ArrayWriter* ids_ = nullptr;
  ArrayWriter* rows_ = nullptr;
  ArrayWriter* times_ = nullptr;
  size_t ended_ = 0;  ///< How many nodes' lists are complete.
};

}  // namespace

void write_messages(const fs::path& directory, const CutGraph& graph,
                    std::span<const graph::NodeId> new_id, graph::Manifest& manifest,
                    const Workspace& workspace) {
  MessageWriter(directory, graph, new_id, manifest).write(workspace);
}

}  // namespace drover::prepare
