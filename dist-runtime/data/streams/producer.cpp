#include "dist-runtime/data/streams/producer.hpp"

#include "base/format.hpp"
#include "protocol/fault.hpp"

namespace drover::data {

void produce(GraphAccess graph, const Producer& producer, StreamRegion& stream,
             protocol::Progress progress) {
  const StreamSpec& spec = stream.spec();
  Ring& ring = stream.ring();
  progress.set({.activity = protocol::Activity::sampling});
  const auto examples = make_examples(graph, producer.manifest, producer.hosts, spec.seeds);
  const Schedule schedule(examples->count(), producer.hosts.back().ranks.end, spec.batch_size);
  BatchBuilder builder(graph, spec.batch, spec.skips_hot_rows ? producer.hot : std::nullopt);

  const uint64_t batches = uint64_t{schedule.steps_per_epoch()} * spec.epochs;
  for (uint64_t number = producer.number; spec.first_batch + number < batches;
       number += producer.count) {
    const BatchTag tag = schedule.tag(spec.first_batch + number, producer.rank);
    BatchLayout layout = examples->sample(builder, schedule.share(producer.rank),
                                          schedule.batch(producer.rank, tag.step), tag);
    layout.header.tag = tag;
    layout.header.global_examples = schedule.global_batch(tag.step);
    if (layout.bytes() > ring.capacity()) {
      throw protocol::Fault(
          protocol::Cause::exit,
          strf("a batch of {} does not fit in its trainer's ring of {}",
               format_size(layout.bytes()), format_size(ring.capacity())),
          strf("train.ring_size = \"{}MiB\", or a smaller train.batch_size or train.fanout",
               3 * layout.bytes() / mib + 1));
    }

    progress.set({.activity = protocol::Activity::awaiting_turn,
                  .peer = (producer.number + producer.count - 1) % producer.count});
    if (!ring.await_turn(number)) break;
    progress.set({.activity = protocol::Activity::awaiting_room});
    const auto room = ring.reserve(number, layout.bytes());
    if (room.empty()) break;

    progress.set({.activity = protocol::Activity::sampling});
    const Batch batch = Batch::create(layout, room);
    builder.fill(batch);
    examples->fill(batch);
    ring.publish(number);
    if (producer.own_page) progress.page().step = spec.steps_before + number + 1;
    progress.beat();
  }
  progress.set({.activity = protocol::Activity::finished});
}

}  // namespace drover::data
