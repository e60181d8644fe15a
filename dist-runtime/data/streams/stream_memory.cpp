#include "dist-runtime/data/streams/stream_memory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <numeric>

#include "dist-runtime/data/batch/shared_condition.hpp"
#include "protocol/reflection.hpp"

namespace drover::data {

namespace {

constexpr std::string_view memory_name = "the batch ring";

/// What follows a region's header, in an order that keeps each aligned. The spec is in JSON.
enum Section : size_t {
  ring_section,
  runs_section,
  times_section,
  hot_section,
  nodes_section,
  features_section,
  spec_section
};

struct alignas(BatchLayout::alignment) RegionHeader {
  std::array<size_t, spec_section + 1> sizes;
  std::atomic<int> viewers;  ///< The processes that have yet to let go of it.

  size_t start_of(size_t section) const {
    return std::reduce(sizes.begin(), sizes.begin() + section, sizeof(RegionHeader));
  }
  size_t bytes() const { return start_of(sizes.size()); }
};

size_t whole_pages(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return (bytes + page - 1) / page * page;
}

RegionHeader& header_of(const Mapping& region) {
  return *reinterpret_cast<RegionHeader*>(region.bytes().data());
}

std::span<std::byte> section_of(const Mapping& region, Section section) {
  const RegionHeader& header = header_of(region);
  return region.bytes().subspan(header.start_of(section), header.sizes[section]);
}

Mapping map_reserved(int fd, FileRegion region) {
  reserve(fd, region, memory_name);
  return {fd, Mapping::Access::write, memory_name, region};
}

Mapping map_region(int fd, size_t offset) {
  const Mapping start(fd, Mapping::Access::read, memory_name, {offset, sizeof(RegionHeader)});
  return {fd, Mapping::Access::write, memory_name, {offset, whole_pages(header_of(start).bytes())}};
}

}  // namespace

StreamRegion::StreamRegion(int fd, size_t offset)
    : fd_(fd),
      offset_(offset),
      mapping_(map_region(fd, offset)),
      ring_(section_of(mapping_, ring_section)),
      arrays_{.runs = graph::view_as<graph::Share>(section_of(mapping_, runs_section)),
              .nodes = graph::view_as<graph::NodeId>(section_of(mapping_, nodes_section)),
              .times = graph::view_as<graph::Time>(section_of(mapping_, times_section)),
              .features = graph::view_as<float>(section_of(mapping_, features_section)),
              .hot = section_of(mapping_, hot_section)} {
  const auto text = graph::view_as<char>(section_of(mapping_, spec_section));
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

StreamMemory::StreamMemory(int fd)
    : fd_(fd),
      head_(map_reserved(fd, {.bytes = whole_pages(sizeof(Directory))})),
      next_offset_(head_.bytes().size()) {}

StreamMemory::Directory& StreamMemory::directory() const {
  return *reinterpret_cast<Directory*>(head_.bytes().data());
}

std::unique_ptr<StreamRegion> StreamMemory::open(const StreamSpec& spec, size_t ring_bytes,
                                                 int samplers, const StreamArrays& arrays) {
  const std::string text = dump(protocol::reflect(spec));
  const RegionHeader wanted{
      .sizes = {ring_bytes, arrays.runs.size_bytes(), arrays.times.size_bytes(), arrays.hot.size(),
                arrays.nodes.size_bytes(), arrays.features.size_bytes(), text.size()}};
  const Mapping mapping = map_reserved(fd_, {next_offset_, whole_pages(wanted.bytes())});
  header_of(mapping).sizes = wanted.sizes;
  header_of(mapping).viewers = samplers + 1;
  const auto write = [&](Section section, auto values) {
    std::ranges::copy(std::as_bytes(values), section_of(mapping, section).begin());
  };
  write(runs_section, arrays.runs);
  write(hot_section, arrays.hot);
  write(nodes_section, arrays.nodes);
  write(times_section, arrays.times);
  write(features_section, arrays.features);
  write(spec_section, std::span(text));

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
