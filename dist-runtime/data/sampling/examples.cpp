#include "dist-runtime/data/sampling/examples.hpp"

#include "catalog/tasks.hpp"
#include "dist-runtime/data/sampling/edge_examples.hpp"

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

}  // namespace

SeedSpec training_seeds(const catalog::TrainSpec& train) {
  return {.kind = catalog::task_kind(train.task).ranks_edges ? SeedSpec::Kind::edges
                                                             : SeedSpec::Kind::nodes,
          .node_type = train.task.target,
          .negatives = train.task.negatives,
          .shared_negatives = train.task.shared_negatives,
          .seed = train.seed};
}

std::unique_ptr<Examples> make_examples(GraphAccess graph, const graph::Manifest& manifest,
                                        std::span<const protocol::HostLayout> hosts,
                                        const SeedSpec& seeds) {
  if (seeds.kind == SeedSpec::Kind::edges)
    return std::make_unique<EdgeExamples>(graph, hosts, seeds);
  return std::make_unique<NodeExamples>(graph, manifest, hosts, seeds);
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
