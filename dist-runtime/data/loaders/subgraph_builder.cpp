#include "dist-runtime/data/loaders/subgraph_builder.hpp"

#include <algorithm>
#include <cstring>

#include "dist-runtime/data/loaders/gather.hpp"

namespace drover::data {
namespace {

template <class Element>
void append(Buffer<Element>& to, std::span<const Element> more) {
  to.resize(to.size() + more.size());
  std::ranges::copy(more, to.end() - std::ssize(more));
}

}  // namespace

void SubgraphBuilder::Edges::clear() {
  sources.clear();
  targets.clear();
  ids.clear();
  counts.clear();
  for (Buffer<std::byte>& rows : columns) rows.clear();
}

SubgraphBuilder::SubgraphBuilder(GraphAccess graph, const graph::Manifest& manifest,
                                 const IdIndex& ids, SubgraphSpec spec)
    : graph_(graph), ids_(ids), spec_(std::move(spec)) {
  for (size_t type = 0; type < manifest.node_types.size(); ++type) {
    nodes_.push_back({.places = {graph.book.nodes(), spec_.disjoint}});
    const std::vector<graph::ColumnSpec> columns = manifest.columns(type);
    for (const uint32_t column : spec_.node_columns.at(type))
      nodes_.back().columns.push_back({graph.shard.find(columns.at(column)), RowFetcher(graph)});
  }
  for (graph::Relation& relation : graph::list_relations(manifest))
    add_relation(manifest, std::move(relation));
}

void SubgraphBuilder::add_relation(const graph::Manifest& manifest, graph::Relation relation) {
  const auto number = static_cast<uint32_t>(edges_.size());
  const std::vector<uint32_t>& columns = spec_.edge_columns.at(number);
  const uint32_t weights = spec_.weights.empty()
                               ? edge_field::none
                               : spec_.weights.at(number).value_or(edge_field::none);
  Edges& edges =
      edges_.emplace_back(Edges{.relation = std::move(relation),
                                .sampler = {graph_, manifest, number, columns, weights},
                                .columns = std::vector<Buffer<std::byte>>(columns.size())});
  if (!spec_.time) return;
  const std::optional<uint32_t> own = spec_.time->edge_columns.at(number);
  const std::optional<uint32_t> of_sources = spec_.time->node_columns.at(edges.relation.source);
  edges.timed = own || of_sources;
  if (!edges.timed || spec_.time->ordered) return;
  std::optional<graph::ColumnId> stored;
  if (of_sources)
    stored = graph_.shard.find(manifest.columns(edges.relation.source).at(*of_sources));
  edges.filter = std::make_unique<TimeFilter>(graph_, number, columns, own, stored);
}

std::vector<SubgraphArray> SubgraphBuilder::sample(const BatchOrder& order) {
  uint32_t components = 0;
  for (size_t type = 0; type < nodes_.size(); ++type) {
    const std::vector<graph::NodeId>& seeds = order.seeds.at(type);
    nodes_[type].places.begin(seeds, std::exchange(components, components + seeds.size()));
    nodes_[type].counts = {std::ssize(seeds)};
    nodes_[type].end = 0;
  }
  if (spec_.time && (!spec_.disjoint || order.times.size() != components))
    fail("sampling by time needs a disjoint subgraph, and a time for each seed");
  std::ranges::for_each(edges_, &Edges::clear);
  for (size_t hop = 0; hop < spec_.fanout.at(0).size(); ++hop)
    sample_hop(hop, Key(order.key, Purpose::sampling).at(hop), order.times);
  if (spec_.induced) induce();
  for (Nodes& nodes : nodes_) {
    for (NodeColumn& column : nodes.columns) column.rows.start(column.id, nodes.places.nodes());
  }
  graph_.servers.wait();
  return list_arrays();
}

EdgeSampler::Hop SubgraphBuilder::plan_hop(size_t relation, size_t hop, Key key) const {
  const Edges& edges = edges_[relation];
  const Nodes& targets = nodes_[edges.relation.target];
  const int fanout = spec_.fanout.at(relation).at(hop);
  const size_t count = fanout == 0 ? 0 : targets.end - targets.begin;
  return {.nodes = targets.places.nodes().subspan(targets.begin, count),
          .times = std::span(targets.times).first(edges.timed ? count : 0),
          .key = key.at(relation),
          .fanout = fanout,
          .replace = spec_.replace,
          .last = edges.timed && spec_.time && spec_.time->last,
          .by_weight = fanout > 0};
}

void SubgraphBuilder::sample_hop(size_t hop, Key key, std::span<const graph::Time> seed_times) {
  for (Nodes& nodes : nodes_) {
    nodes.begin = spec_.layered ? 0 : nodes.end;
    nodes.end = nodes.places.nodes().size();
    nodes.times.clear();
    for (size_t place = nodes.begin; place < nodes.end && spec_.time; ++place)
      nodes.times.push_back(seed_times[nodes.places.components()[place]]);
  }
  for (size_t relation = 0; relation < edges_.size(); ++relation) {
    if (!edges_[relation].filter) edges_[relation].sampler.start(plan_hop(relation, hop, key));
  }
  graph_.servers.wait();
  for (size_t relation = 0; relation < edges_.size(); ++relation) {
    Edges& edges = edges_[relation];
    take_edges(edges, edges.filter ? edges.filter->sample(plan_hop(relation, hop, key))
                                   : edges.sampler.finish());
  }
  for (Nodes& nodes : nodes_)
    nodes.counts.push_back(static_cast<int64_t>(nodes.places.nodes().size() - nodes.end));
}

void SubgraphBuilder::take_edges(Edges& edges, const PickedEdges& picked) {
  SubgraphNodes& sources = nodes_[edges.relation.source].places;
  const Nodes& targets = nodes_[edges.relation.target];
  const size_t before = edges.ids.size();
  edges.counts.push_back(std::ssize(picked.ids));
  append(edges.ids, picked.ids);
  for (size_t column = 0; column < edges.columns.size(); ++column)
    append(edges.columns[column], picked.columns[column]);

  edges.targets.resize(edges.ids.size());
  graph::LocalId* next = edges.targets.data() + before;
  auto place = static_cast<graph::LocalId>(targets.begin);
  for (const uint32_t count : picked.counts) next = std::fill_n(next, count, place++);

  append(edges.sources, graph::view_as<graph::LocalId>(std::as_bytes(picked.sources)));
  if (!spec_.disjoint) return sources.relabel(std::span(edges.sources).subspan(before));
  for (size_t edge = before; edge < edges.sources.size(); ++edge) {
    edges.sources[edge] = sources.insert(picked.sources[edge - before],
                                         targets.places.components()[edges.targets[edge]]);
  }
}

void SubgraphBuilder::induce() {
  for (Edges& edges : edges_)
    edges.sampler.start(
        {.nodes = nodes_[edges.relation.target].places.nodes(), .fanout = -1, .by_weight = false});
  graph_.servers.wait();
  for (Edges& edges : edges_) {
    edges.clear();
    const PickedEdges all = edges.sampler.finish();
    SubgraphNodes& sources = nodes_[edges.relation.source].places;
    size_t edge = 0;
    for (graph::LocalId target = 0; target < std::ssize(all.counts); ++target) {
      for (const size_t end = edge + all.counts[target]; edge < end; ++edge) {
        const graph::LocalId source = sources.place_of(all.sources[edge]);
        if (source < 0) continue;
        edges.sources.push_back(source);
        edges.targets.push_back(target);
        edges.ids.push_back(all.ids[edge]);
        for (size_t column = 0; column < edges.columns.size(); ++column) {
          const size_t bytes = edges.sampler.row_bytes()[column];
          append(edges.columns[column], all.columns[column].subspan(edge * bytes, bytes));
        }
      }
    }
  }
}

std::vector<SubgraphArray> SubgraphBuilder::list_arrays() const {
  using enum SubgraphField;
  std::vector<SubgraphArray> arrays;
  uint32_t index = 0;
  const auto add = [&](SubgraphField field, size_t rows, size_t row_bytes = sizeof(int64_t),
                       uint32_t column = 0) {
    arrays.push_back({.field = field, .index = index, .column = column, .bytes = rows * row_bytes});
  };
  for (; index < nodes_.size(); ++index) {
    const Nodes& nodes = nodes_[index];
    const size_t count = nodes.places.nodes().size();
    add(node_ids, count);
    add(node_counts, nodes.counts.size());
    if (spec_.disjoint) add(components, count);
    for (uint32_t column = 0; column < nodes.columns.size(); ++column)
      add(node_column, count, graph_.shard.column(nodes.columns[column].id).row_bytes(), column);
  }
  for (index = 0; index < edges_.size(); ++index) {
    const Edges& edges = edges_[index];
    add(edge_index, 2 * edges.ids.size());
    add(edge_ids, edges.ids.size());
    add(edge_counts, edges.counts.size());
    for (uint32_t column = 0; column < edges.columns.size(); ++column)
      add(edge_column, edges.columns[column].size(), 1, column);
  }
  return arrays;
}

void SubgraphBuilder::fill(const SubgraphArray& array, std::byte* out) const {
  auto* const integers = reinterpret_cast<int64_t*>(out);
  const uint32_t at = array.index;
  switch (array.field) {
    case SubgraphField::node_ids:
      std::ranges::transform(nodes_[at].places.nodes(), integers,
                             [this](graph::NodeId node) { return ids_.number_of(node); });
      break;
    case SubgraphField::components:
      std::ranges::copy(nodes_[at].places.components(), integers);
      break;
    case SubgraphField::node_counts:
      std::ranges::copy(nodes_[at].counts, integers);
      break;
    case SubgraphField::node_column: {
      const NodeColumn& column = nodes_[at].columns[array.column];
      gather_rows(column.rows.rows(), graph_.shard.column(column.id).row_bytes(), out);
      break;
    }
    case SubgraphField::edge_index:
      std::ranges::copy(edges_[at].targets, std::ranges::copy(edges_[at].sources, integers).out);
      break;
    case SubgraphField::edge_ids:
      std::ranges::copy(edges_[at].ids, integers);
      break;
    case SubgraphField::edge_counts:
      std::ranges::copy(edges_[at].counts, integers);
      break;
    case SubgraphField::edge_column:
      std::ranges::copy(edges_[at].columns[array.column], out);
      break;
  }
}

}  // namespace drover::data
