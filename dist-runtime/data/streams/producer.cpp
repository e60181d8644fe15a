#include "dist-runtime/data/streams/producer.hpp"

#include "base/format.hpp"
#include "dist-runtime/data/sampling/listed_examples.hpp"
#include "protocol/fault.hpp"

namespace drover::data {
namespace {

/// Makes a stream's batches, in BatchBuilder's two stages.
class BatchMaker {
 public:
  BatchMaker(GraphAccess graph, const Producer& producer, const StreamRegion& stream)
      : spec_(stream.spec()),
        arrays_(stream.arrays()),
        rank_(producer.rank),
        examples_(spec_.listed
                      ? nullptr
                      : make_examples(graph, producer.manifest, producer.hosts, spec_.seeds)),
        schedule_(spec_.listed ? arrays_.schedule()
                               : Schedule(examples_->count(), producer.hosts.back().ranks.end,
                                          spec_.batch_size)),
        builder_(graph, spec_.batch,
                 arrays_.hot.empty() ? std::nullopt : std::optional(HotSet(arrays_.hot))) {
    if (const auto& listed = spec_.listed; listed && !listed->layer)
      listed_.emplace(producer.manifest, ExampleList{arrays_.nodes, arrays_.times, arrays_.features,
                                                     listed->edge_type});
  }

  uint64_t count() const { return uint64_t{schedule_.steps_per_epoch()} * spec_.epochs; }

  BatchLayout sample(uint64_t number) {
    const BatchTag tag = schedule_.tag(number, rank_);
    BatchLayout layout;
    if (const auto& listed = spec_.listed; listed && listed_) {
      layout =
          listed_->sample(builder_, arrays_.runs[tag.step], Key(listed->seed, Purpose::evaluation));
      if (layout.bytes() > listed->batch_limit) layout = {};
    } else if (listed) {
      const graph::Share run = arrays_.runs[tag.step];
      layout = builder_.sample(arrays_.nodes.subspan(run.first, run.count),
                               evaluation_key(listed->seed, listed->layer.value_or(0)));
    } else {
      layout = examples_->sample(builder_, schedule_.share(rank_), schedule_.batch(rank_, tag.step),
                                 tag);
      layout.header.global_examples = schedule_.global_batch(tag.step);
    }
    layout.header.tag = tag;
    return layout;
  }

  void fill(const Batch& batch) const {
    if (!batch.has(field::input_ids)) return;
    builder_.fill(batch);
    if (listed_) listed_->fill(batch);
    if (!spec_.listed) examples_->fill(batch);
  }

 private:
  const StreamSpec& spec_;
  const StreamArrays& arrays_;
  int rank_;
  std::unique_ptr<Examples> examples_;
  std::optional<ListedExamples> listed_;
  Schedule schedule_;
  BatchBuilder builder_;
};

}  // namespace

void produce(GraphAccess graph, const Producer& producer, StreamRegion& stream,
             protocol::Progress progress) {
  const StreamSpec& spec = stream.spec();
  const int samplers = std::min(producer.count, spec.most_samplers);
  if (producer.number >= samplers) return;
  Ring& ring = stream.ring();
  progress.set({.activity = protocol::Activity::sampling});
  BatchMaker maker(graph, producer, stream);
  for (uint64_t number = producer.number; spec.first_batch + number < maker.count();
       number += samplers) {
    const BatchLayout layout = maker.sample(spec.first_batch + number);
    if (layout.bytes() > ring.capacity()) {
      throw protocol::Fault(
          protocol::Cause::exit,
          strf("a batch of {} does not fit in its trainer's ring of {}",
               format_size(layout.bytes()), format_size(ring.capacity())),
          strf("train.ring_size = \"{}MiB\", or a smaller train.batch_size or train.fanout",
               3 * layout.bytes() / mib + 1));
    }

    progress.set({.activity = spec.listed ? protocol::Activity::awaiting_listed
                                          : protocol::Activity::awaiting_turn,
                  .peer = (producer.number + samplers - 1) % samplers});
    if (!ring.await_turn(number)) break;
    progress.set({.activity = protocol::Activity::awaiting_room});
    const auto room = ring.reserve(number, layout.bytes());
    if (room.empty()) break;

    progress.set({.activity = protocol::Activity::sampling});
    maker.fill(Batch::create(layout, room));
    ring.publish(number);
    if (producer.own_page && !spec.listed) progress.page().step = spec.steps_before + number + 1;
    progress.beat();
  }
  progress.set({.activity = protocol::Activity::finished});
}

}  // namespace drover::data
