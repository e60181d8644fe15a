#include "dist-runtime/data/streams/stream_memory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "dist-runtime/data/batch/shared_condition.hpp"
#include "protocol/reflection.hpp"

namespace drover::data {

namespace {

constexpr std::string_view memory_name = "the batch ring";

/// The start of a stream's region. The ring follows it, and then the StreamSpec as JSON.
struct alignas(BatchLayout::alignment) RegionHeader {
  size_t ring_bytes;
  size_t spec_bytes;
  std::atomic<int> viewers;  ///< The processes that have yet to let go of it.
};

size_t whole_pages(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return (bytes + page - 1) / page * page;
}

RegionHeader& header_of(const Mapping& region) {
  return *reinterpret_cast<RegionHeader*>(region.bytes().data());
}

Mapping map_reserved(int fd, FileRegion region) {
  reserve(fd, region, memory_name);
  return {fd, Mapping::Access::write, memory_name, region};
}

Mapping map_region(int fd, size_t offset) {
  const Mapping start(fd, Mapping::Access::read, memory_name, {offset, sizeof(RegionHeader)});
  const RegionHeader& header = header_of(start);
  return {fd,
          Mapping::Access::write,
          memory_name,
          {offset, whole_pages(sizeof header + header.ring_bytes + header.spec_bytes)}};
}

}  // namespace

StreamRegion::StreamRegion(int fd, size_t offset)
    : fd_(fd),
      offset_(offset),
      mapping_(map_region(fd, offset)),
      ring_(bytes().subspan(sizeof(RegionHeader), header_of(mapping_).ring_bytes)) {
  const RegionHeader& header = header_of(mapping_);
  const auto text =
      graph::view_as<char>(bytes().subspan(sizeof header + header.ring_bytes, header.spec_bytes));
  protocol::read_reflected(Json::parse(text.begin(), text.end()), spec_);
}

StreamRegion::~StreamRegion() {
  if (--header_of(mapping_).viewers > 0) return;
  fallocate(fd_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset_),
            static_cast<off_t>(bytes().size()));
}

struct alignas(BatchLayout::alignment) StreamMemory::Directory {
  std::atomic<uint64_t> opened;
  SharedCondition changed;
};

StreamMemory::StreamMemory(int fd, size_t hot_bytes)
    : fd_(fd),
      hot_bytes_(hot_bytes),
      head_(map_reserved(fd, {.bytes = whole_pages(sizeof(Directory) + hot_bytes)})),
      next_offset_(head_.bytes().size()) {}

StreamMemory::Directory& StreamMemory::directory() const {
  return *reinterpret_cast<Directory*>(head_.bytes().data());
}

std::optional<HotSet> StreamMemory::hot_set() const {
  if (hot_bytes_ == 0) return std::nullopt;
  return HotSet(head_.bytes().subspan(sizeof(Directory), hot_bytes_));
}

std::unique_ptr<StreamRegion> StreamMemory::open(const StreamSpec& spec, size_t ring_bytes,
                                                 int samplers) {
  const std::string text = dump(protocol::reflect(spec));
  const Mapping mapping = map_reserved(
      fd_, {next_offset_, whole_pages(sizeof(RegionHeader) + ring_bytes + text.size())});
  RegionHeader& header = header_of(mapping);
  header.ring_bytes = ring_bytes;
  header.spec_bytes = text.size();
  header.viewers = samplers + 1;
  std::ranges::copy(std::as_bytes(std::span(text)),
                    mapping.bytes().subspan(sizeof header + ring_bytes).begin());

  auto region = take_next();
  directory().opened = seen_;
  directory().changed.notify_all();
  return region;
}

std::unique_ptr<StreamRegion> StreamMemory::await_next() {
  directory().changed.wait_until([&] { return directory().opened > seen_ || stopping_; });
  return stopping_ ? nullptr : take_next();
}

void StreamMemory::stop_waiting() {
  stopping_ = true;
  directory().changed.notify_all();
}

std::unique_ptr<StreamRegion> StreamMemory::take_next() {
  auto region = std::make_unique<StreamRegion>(fd_, next_offset_);
  next_offset_ += region->bytes().size();
  ++seen_;
  return region;
}

}  // namespace drover::data
