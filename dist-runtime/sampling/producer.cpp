#include "dist-runtime/sampling/producer.hpp"

#include "base/format.hpp"
#include "dist-runtime/process/fault.hpp"
#include "dist-runtime/sampling/batch_builder.hpp"

namespace drover {
namespace {

void fetch_slice(GraphAccess graph, size_t host, wire::SplitSlice slice, std::span<NodeId> out) {
  if (host == graph.host) {
    const Part& part = *std::ranges::find(graph.shard.parts(), slice.part, &Part::number);
    std::ranges::copy(part.split(static_cast<Split>(slice.split)).subspan(slice.first, out.size()),
                      out.begin());
    return;
  }
  for (; !out.empty(); out = out.subspan(slice.count), slice.first += slice.count) {
    slice.count = static_cast<uint32_t>(std::min<size_t>(out.size(), mib));
    graph.servers.start(host, wire::Method::split, bytes_of(slice), {},
                        StoreClient::into(std::as_writable_bytes(out.first(slice.count))));
  }
}

}  // namespace

std::vector<NodeId> fetch_split(GraphAccess graph, const Manifest& manifest,
                                std::span<const HostLayout> hosts, Split split, Share share) {
  std::vector<NodeId> nodes(share.count);
  uint64_t part_begin = 0;
  for (size_t host = 0; host < hosts.size(); ++host) {
    for (int part = hosts[host].parts.begin; part < hosts[host].parts.end; ++part) {
      const uint64_t part_end = part_begin + manifest.parts[part].rows(array::split(split));
      const uint64_t begin = std::max(part_begin, share.first);
      const uint64_t end = std::min(part_end, share.first + share.count);
      if (begin < end) {
        fetch_slice(graph, host,
                    {.part = part,
                     .split = static_cast<int32_t>(split),
                     .first = static_cast<uint32_t>(begin - part_begin)},
                    std::span(nodes).subspan(begin - share.first, end - begin));
      }
      part_begin = part_end;
    }
  }
  graph.servers.wait();
  return nodes;
}

void produce(GraphAccess graph, const Production& production, Ring& ring, Progress progress) {
  const auto& [train, schedule, examples, rank, producer, producers, own_page, hot] = production;
  BatchBuilder builder(graph, {.fanout = train.fanout,
                               .payload = ring.requested(),
                               .normalize = train.normalize_features,
                               .hot = hot});
  std::vector<NodeId> order;
  std::optional<uint32_t> shuffled_epoch;
  progress.set({.activity = Activity::sampling});

  const uint64_t batches = uint64_t{schedule.steps_per_epoch()} * train.epochs;
  const Ring::Beginning beginning = ring.beginning();
  for (uint64_t number = producer; beginning.batch + number < batches; number += producers) {
    const BatchTag tag = schedule.tag(beginning.batch + number, rank);
    if (shuffled_epoch != tag.epoch) {
      shuffled_epoch = tag.epoch;
      order.assign(examples.begin(), examples.end());
      shuffle(std::span(order), Key(train.seed, Purpose::shuffle).at(tag.epoch).at(rank));
    }
    const Share seeds = schedule.batch(rank, tag.step);
    BatchShape shape = builder.sample(std::span(order).subspan(seeds.first, seeds.count),
                                      batch_key(train.seed, Purpose::sampling, tag));
    shape.tag = tag;
    shape.global_seeds = schedule.global_batch(tag.step);
    if (shape.bytes() > ring.capacity()) {
      throw Fault(Cause::exit,
                  strf("a batch of {} does not fit in its trainer's ring of {}",
                       format_size(shape.bytes()), format_size(ring.capacity())),
                  strf("train.ring_size = \"{}MiB\", or a smaller train.batch_size or train.fanout",
                       3 * shape.bytes() / mib + 1));
    }

    progress.set(
        {.activity = Activity::awaiting_turn, .peer = (producer + producers - 1) % producers});
    ring.await_turn(number);
    progress.set({.activity = Activity::awaiting_room});
    const auto room = ring.reserve(number, shape.bytes());
    progress.set({.activity = Activity::sampling});
    builder.fill(Batch::create(shape, room));
    ring.publish(number);
    if (own_page) progress.page().step = beginning.steps + number + 1;
    progress.beat();
  }
  progress.set({.activity = Activity::finished});
}

}  // namespace drover
