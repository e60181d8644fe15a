// An events file is a TFRecord file of `Event` messages. The few fields that a scalar needs are
// encoded here, so that the launcher does not depend on protobuf.

#include "launcher/record/tensorboard.hpp"

#include <boost/crc.hpp>
#include <fcntl.h>

#include <bit>

#include "base/text.hpp"

namespace drover::launcher {
namespace {

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

enum WireType : uint8_t { as_varint = 0, as_double = 1, as_bytes = 2, as_float = 5 };

std::string field(unsigned number, WireType type, const std::string& value) {
  return varint(number << 3 | type) + (type == as_bytes ? varint(value.size()) : "") + value;
}

std::string with_checksum(const std::string& bytes) {
  boost::crc_optimal<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true> crc32c;
  crc32c.process_bytes(bytes.data(), bytes.size());
  return bytes + bytes_of<uint32_t>(std::rotr<uint32_t>(crc32c.checksum(), 15) + 0xa282ead8U);
}

/// A record of an Event with its wall_time, and these other fields.
std::string event(WallTime time, const std::string& fields) {
  const std::string message =
      field(1, as_double, bytes_of(static_cast<double>(time) / 1000)) + fields;
  return with_checksum(bytes_of<uint64_t>(message.size())) + with_checksum(message);
}

std::map<std::string, double> scalars_of(const EpochDone& epoch, const std::string& metric) {
  auto scalars = epoch.logged.value_or(
      protocol::Logged{{"train/loss", epoch.loss}, {"train/score", epoch.train}});
  if (epoch.valid) scalars["valid/" + metric] = *epoch.valid;
  if (epoch.test) scalars["test/" + metric] = *epoch.test;
  scalars["speed/samples_per_second"] = epoch.samples_per_second;
  return scalars;
}

std::string scalar(WallTime time, const std::string& tag, uint64_t step, double value) {
  const std::string summary_value =
      field(1, as_bytes, printable(tag)) + field(2, as_float, bytes_of(static_cast<float>(value)));
  return event(time, field(2, as_varint, varint(step)) +
                         field(5, as_bytes, field(1, as_bytes, summary_value)));
}

}  // namespace

void TensorBoardWriter::add(const Entry& entry) {
  std::string events;
  if (const auto* epoch = std::get_if<EpochDone>(&entry.fact)) {
    for (const auto& [tag, value] : scalars_of(*epoch, metric_))
      events += scalar(entry.time, tag, epoch->epoch, value);
  }
  if (const auto* reported = std::get_if<MetricsReported>(&entry.fact)) {
    for (const auto& [name, step, value] : reported->values)
      events += scalar(entry.time, name, step, value);
  }
  if (events.empty()) return;
  const fs::path path = directory_ / file_name;
  if (!file_) {
    make_directories(directory_);
    file_ = open_file(path, O_WRONLY | O_CREAT | O_APPEND);
    events.insert(0, event(entry.time, field(3, as_bytes, "brain.Event:2")));
  }
  write_all(file_.get(), events, path.native());
}

}  // namespace drover::launcher
