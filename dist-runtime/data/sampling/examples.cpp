#include "dist-runtime/data/sampling/examples.hpp"

#include "catalog/tasks.hpp"
#include "dist-runtime/data/sampling/edge_batch.hpp"
#include "dist-runtime/data/sampling/link_examples.hpp"

namespace drover::data {
namespace {

void fetch_slice(GraphAccess graph, size_t host, GetSplit slice, std::span<graph::NodeId> out) {
  if (host == graph.host) {
    const graph::Part& part =
        *std::ranges::find(graph.shard.parts(), slice.part, &graph::Part::number);
    std::ranges::copy(part.split(slice.split, slice.node_type).subspan(slice.first, out.size()),
                      out.begin());
    return;
  }
  for (; !out.empty(); out = out.subspan(slice.count), slice.first += slice.count) {
    slice.count = static_cast<uint32_t>(std::min<size_t>(out.size(), mib));
    graph.servers.start(host, slice, out.first(slice.count));
  }
}

class NodeExamples final : public Examples {
 public:
  NodeExamples(GraphAccess graph, const graph::Manifest& manifest,
               std::span<const protocol::HostLayout> hosts, const SeedSpec& seeds)
      : graph_(graph), manifest_(manifest), hosts_(hosts), spec_(seeds) {}

  uint64_t count() const override { return manifest_.split_size(spec_.split, spec_.node_type); }

  std::vector<graph::NodeId> likely_seeds(graph::Share share) override {
    return fetch_split(graph_, manifest_, hosts_, spec_.split, share, spec_.node_type);
  }

  BatchLayout sample(BatchBuilder& builder, graph::Share share, graph::Share batch,
                     BatchTag tag) override {
    if (!shuffled_epoch_) nodes_ = likely_seeds(share);
    if (shuffled_epoch_ != tag.epoch) {
      shuffled_epoch_ = tag.epoch;
      order_ = nodes_;
      if (spec_.shuffle)
        shuffle(std::span(order_), Key(spec_.seed, Purpose::shuffle).at(tag.epoch).at(tag.rank));
    }
    return builder.sample(std::span(order_).subspan(batch.first, batch.count),
                          batch_key(spec_.seed, Purpose::sampling, tag));
  }

 private:
  GraphAccess graph_;
  const graph::Manifest& manifest_;
  std::span<const protocol::HostLayout> hosts_;
  SeedSpec spec_;
  std::vector<graph::NodeId> nodes_;
  std::vector<graph::NodeId> order_;
  std::optional<uint32_t> shuffled_epoch_;
};

class LabelledEdges final : public Examples {
 public:
  LabelledEdges(GraphAccess graph, const SeedSpec& seeds)
      : spec_(seeds),
        table_(graph, seeds.relation.value_or(0), seeds.split),
        batch_(graph.manifest(), seeds.relation.value_or(0)) {}

  uint64_t count() const override { return table_.count(); }

  std::vector<graph::NodeId> likely_seeds(graph::Share share) override {
    constexpr size_t at_once = 4096;
    const std::vector<uint64_t> positions = spread_over(share);
    std::vector<graph::NodeId> nodes;
    for (size_t first = 0; first < positions.size(); first += at_once) {
      const EdgeRows rows = table_.fetch(
          std::span(positions).subspan(first, std::min(at_once, positions.size() - first)));
      for (const auto& ends : rows.ends) nodes.insert(nodes.end(), ends.begin(), ends.end());
    }
    return distinct(std::move(nodes));
  }

  BatchLayout sample(BatchBuilder& builder, graph::Share share, graph::Share batch,
                     BatchTag tag) override {
    return batch_.sample(builder, table_.fetch(batch_positions(spec_, share, batch, tag)),
                         batch_key(spec_.seed, Purpose::sampling, tag));
  }

  void fill(const Batch& batch) const override { batch_.fill(batch); }

 private:
  SeedSpec spec_;
  EdgeTable table_;
  EdgeBatch batch_;
};

SeedSpec::Kind kind_of(const catalog::TaskSpec& task, const graph::Manifest& manifest) {
  using enum SeedSpec::Kind;
  if (!catalog::task_kind(task).ranks_edges) return task.of_edges ? labelled_edges : nodes;
  return catalog::has_timed_links(task, manifest) ? timed_links : links;
}

}  // namespace

std::vector<uint64_t> batch_positions(const SeedSpec& seeds, graph::Share share, graph::Share batch,
                                      BatchTag tag) {
  const Key order = Key(seeds.seed, Purpose::shuffle).at(tag.epoch).at(tag.rank);
  std::vector<uint64_t> positions(batch.count);
  for (size_t at = 0; at < batch.count; ++at) {
    positions[at] = share.first + (seeds.shuffle ? permuted(batch.first + at, share.count, order)
                                                 : batch.first + at);
  }
  std::ranges::sort(positions);
  return positions;
}

std::vector<uint64_t> spread_over(graph::Share share) {
  std::vector<uint64_t> positions(std::min<uint64_t>(share.count, 1 << 20));
  for (size_t at = 0; at < positions.size(); ++at)
    positions[at] = share.first + at * (share.count / positions.size());
  return positions;
}

std::vector<graph::NodeId> distinct(std::vector<graph::NodeId> nodes) {
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  return nodes;
}

SeedSpec training_seeds(const catalog::TrainSpec& train, const graph::Manifest& manifest) {
  return {.kind = kind_of(train.task, manifest),
          .node_type = train.task.target,
          .relation = train.task.relation,
          .negatives = train.task.negatives,
          .shared_negatives = train.task.shared_negatives,
          .early_negatives = train.hides_future(),
          .seed = train.seed};
}

std::unique_ptr<Examples> make_examples(GraphAccess graph, const graph::Manifest& manifest,
                                        std::span<const protocol::HostLayout> hosts,
                                        const SeedSpec& seeds) {
  if (seeds.kind == SeedSpec::Kind::nodes)
    return std::make_unique<NodeExamples>(graph, manifest, hosts, seeds);
  if (seeds.kind == SeedSpec::Kind::labelled_edges)
    return std::make_unique<LabelledEdges>(graph, seeds);
  return std::make_unique<LinkExamples>(graph, hosts, seeds);
}

std::vector<graph::NodeId> fetch_split(GraphAccess graph, const graph::Manifest& manifest,
                                       std::span<const protocol::HostLayout> hosts,
                                       graph::Split split, graph::Share share, size_t node_type) {
  std::vector<graph::NodeId> nodes(share.count);
  uint64_t part_begin = 0;
  for (size_t host = 0; host < hosts.size(); ++host) {
    for (int part = hosts[host].parts.begin; part < hosts[host].parts.end; ++part) {
      const uint64_t part_end =
          part_begin + manifest.parts[part].rows(graph::array::split(split, node_type));
      const uint64_t begin = std::max(part_begin, share.first);
      const uint64_t end = std::min(part_end, share.first + share.count);
      if (begin < end) {
        fetch_slice(graph, host,
                    {.part = part,
                     .split = split,
                     .node_type = static_cast<uint32_t>(node_type),
                     .first = static_cast<uint32_t>(begin - part_begin)},
                    std::span(nodes).subspan(begin - share.first, end - begin));
      }
      part_begin = part_end;
    }
  }
  graph.servers.wait();
  return nodes;
}

}  // namespace drover::data
