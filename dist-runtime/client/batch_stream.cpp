#include "dist-runtime/client/batch_stream.hpp"

#include "base/error.hpp"

namespace drover::client {

BatchStream::BatchStream(std::unique_ptr<data::StreamRegion> region, const data::Schedule& schedule,
                         int rank, int samplers, protocol::Progress progress)
    : region_(std::move(region)),
      pipeline_(data::make_pipeline(region_->ring())),
      schedule_(schedule),
      rank_(rank),
      samplers_(std::min(samplers, region_->spec().most_samplers)),
      progress_(progress),
      end_(uint64_t{schedule.steps_per_epoch()} * region_->spec().epochs) {}

void BatchStream::copy_to(data::Device& device) {
  pinned_ = device.pin(region_->bytes());
  pipeline_ = data::make_pipeline(region_->ring(), device);
}

data::Batch BatchStream::next() {
  const uint64_t number = region_->spec().first_batch + taken_;
  if (number >= end_) fail("the stream has no more batches");
  const protocol::Waiting waiting(progress_,
                                  region_->spec().listed ? protocol::Activity::awaiting_listed
                                                         : protocol::Activity::awaiting_batch,
                                  static_cast<int>(taken_++ % samplers_));
  data::Batch batch = pipeline_->next();
  if (batch.header().tag != schedule_.tag(number, rank_))
    fail("the ring gave another batch than number {}", number);
  return batch;
}

void BatchStream::close() {
  end_ = 0;
  region_->ring().close();
}

}  // namespace drover::client
