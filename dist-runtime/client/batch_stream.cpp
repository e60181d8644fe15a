#include "dist-runtime/client/batch_stream.hpp"

#include "base/error.hpp"

namespace drover {

BatchStream::BatchStream(std::unique_ptr<StreamRegion> region, const Schedule& schedule, int rank,
                         int samplers, Progress progress)
    : region_(std::move(region)),
      pipeline_(make_pipeline(region_->ring())),
      schedule_(schedule),
      rank_(rank),
      samplers_(samplers),
      progress_(progress),
      end_(uint64_t{schedule.steps_per_epoch()} * region_->spec().epochs) {}

void BatchStream::copy_to(Device& device) {
  pipeline_ = make_pipeline(region_->ring(), device);
}

Batch BatchStream::next() {
  const uint64_t number = region_->spec().first_batch + taken_;
  if (number >= end_) fail("the stream has no more batches");
  const Waiting waiting(progress_, Activity::awaiting_batch,
                        static_cast<int>(taken_++ % samplers_));
  Batch batch = pipeline_->next();
  if (batch.header().tag != schedule_.tag(number, rank_))
    fail("the ring gave another batch than number {}", number);
  return batch;
}

void BatchStream::close() {
  end_ = 0;
  region_->ring().close();
}

}  // namespace drover
