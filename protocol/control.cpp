#include "protocol/control.hpp"

#include "protocol/reflection.hpp"

namespace drover::protocol {

std::string Staging::locate(const Artifact& artifact, const std::string& file) const {
  const auto found = std::ranges::find(artifact.files, file, &ArtifactFile::source);
  return is_copy() && found != artifact.files.end() ? path + "/" + found->name : file;
}

const Staging* Prepared::staging(std::string_view kind) const {
  const auto found = std::ranges::find(stagings, kind, &Staging::kind);
  return found == stagings.end() ? nullptr : &*found;
}

bool Prepared::lacks_runtime() const {
  const Staging* runtime = staging("runtime");
  return runtime != nullptr && !runtime->lacking.empty();
}

bool Prepared::is_provisional() const {
  const Staging* partition = staging("partition");
  return lacks_runtime() || lacks_snapshot || (partition != nullptr && !partition->lacking.empty());
}

std::string encode(const Order& order, int attempt) {
  return to_wire(to_frame(order, attempt));
}

std::string encode(const Report& report, int attempt) {
  return to_wire(to_frame(report, attempt));
}

Stamped<Order> decode_order(Frame frame) {
  Stamped<Order> stamped;
  stamped.message = from_frame<Order>(std::move(frame), stamped.attempt);
  return stamped;
}

Stamped<Report> decode_report(Frame frame) {
  Stamped<Report> stamped;
  stamped.message = from_frame<Report>(std::move(frame), stamped.attempt);
  return stamped;
}

}  // namespace drover::protocol
