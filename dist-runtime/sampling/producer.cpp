#include "dist-runtime/sampling/producer.hpp"

#include "base/format.hpp"
#include "dist-runtime/process/fault.hpp"
#include "dist-runtime/sampling/batch_builder.hpp"

namespace drover {

void produce(GraphAccess graph, const Production& production, Ring& ring, Progress progress) {
  const auto& [train, schedule, examples, rank, producer, producers, own_page, hot] = production;
  const Wants wants = ring.requested();
  BatchBuilder builder(graph, {.fanout = train.fanout,
                               .payload = wants.payload,
                               .degrees = wants.degrees,
                               .relations = wants.relations,
                               .normalize = train.normalize_features,
                               .inputs = train.inputs,
                               .labels = examples.labels(),
                               .hot = hot});

  progress.set({.activity = Activity::sampling});

  const uint64_t batches = uint64_t{schedule.steps_per_epoch()} * train.epochs;
  const Ring::Beginning beginning = ring.beginning();
  for (uint64_t number = producer; beginning.batch + number < batches; number += producers) {
    const BatchTag tag = schedule.tag(beginning.batch + number, rank);
    BatchShape shape =
        examples.sample(builder, schedule.share(rank), schedule.batch(rank, tag.step), tag);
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
    if (!ring.await_turn(number)) break;
    progress.set({.activity = Activity::awaiting_room});
    const auto room = ring.reserve(number, shape.bytes());
    if (room.empty()) break;
    progress.set({.activity = Activity::sampling});
    const Batch batch = Batch::create(shape, room);
    builder.fill(batch);
    examples.fill(batch);
    ring.publish(number);
    if (own_page) progress.page().step = beginning.steps + number + 1;
    progress.beat();
  }
  progress.set({.activity = Activity::finished});
}

}  // namespace drover
