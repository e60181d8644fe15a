#include "dist-runtime/data/process/control_channel.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/fd.hpp"
#include "base/local_socket.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "protocol/fault.hpp"

namespace drover::data {
namespace {

protocol::Failure describe(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const protocol::Fault& fault) {
    return {
        .cause = fault.cause, .message = fault.what(), .advice = fault.advice, .peer = fault.peer};
  } catch (const Error& error) {
    if (error.code() == ENOMEM)
      return {.cause = protocol::Cause::out_of_memory, .message = error.what()};
    return {.cause = error.disk_full() ? protocol::Cause::disk_full : protocol::Cause::exit,
            .message = error.what()};
  } catch (const std::bad_alloc&) {
    return {.cause = protocol::Cause::out_of_memory, .message = "an allocation was refused"};
  } catch (const std::exception& error) {
    // LibTorch appends a stack trace, which belongs in the log.
    std::fprintf(stderr, "%s\n", error.what());
    const std::string_view text = error.what();
    const bool refused = text.find("can't allocate memory") != std::string_view::npos;
    // NCCL gives the cause on a later line.
    const size_t end = text.find(contains(text, "NCCL error") ? "\nException raised from" : "\n");
    return {.cause = refused ? protocol::Cause::out_of_memory : protocol::Cause::exit,
            .message = std::string(text.substr(0, end))};
  } catch (...) {
    return {.message = "an unknown exception"};
  }
}

}  // namespace

ControlChannel::ControlChannel() : supervisor_pid_(getppid()) {
  map_page();
}

ControlChannel::ControlChannel(const fs::path& handover) {
  LocalSocket socket = LocalSocket::connect(handover);
  supervisor_pid_ = socket.peer_pid();
  for (char carrier = 0; socket.receive_value(carrier);)
    fetched_.push_back(socket.take_descriptor());
  if (fetched_.empty()) fail("another process has joined the job as this trainer");
  map_page();
}

void ControlChannel::map_page() {
  page_ = Mapping(descriptor(protocol::inherited::progress_page), Mapping::Access::write,
                  "the progress page");
  main_progress().set({.activity = protocol::Activity::starting});
  main_progress().beat();
}

void ControlChannel::send(const protocol::ProcessMessage& message) {
  const std::scoped_lock lock(sending_);
  write_all(descriptor(protocol::inherited::channel), encode(message), "to the supervisor");
}

void ControlChannel::read_channel() {
  std::array<char, 16384> buffer;
  const size_t count =
      read_some(descriptor(protocol::inherited::channel), buffer, "from the supervisor");
  if (count == 0) fail("the supervisor is gone");
  reader_.feed({buffer.data(), count});
}

std::optional<protocol::Instruction> ControlChannel::set_aside(protocol::Frame frame) {
  protocol::Instruction instruction = protocol::decode_instruction(std::move(frame));
  const auto* save = std::get_if<protocol::Save>(&instruction);
  if (save == nullptr) return instruction;
  (save->stop ? stop_requested_ : save_requested_) = true;
  return std::nullopt;
}

protocol::Instruction ControlChannel::next() {
  for (;; read_channel()) {
    while (auto frame = reader_.next()) {
      if (auto instruction = set_aside(std::move(*frame))) return std::move(*instruction);
    }
  }
}

void ControlChannel::read_requests() {
  pollfd input{.fd = descriptor(protocol::inherited::channel), .events = POLLIN};
  if (poll(&input, 1, 0) > 0) read_channel();
  while (auto frame = reader_.next()) {
    if (set_aside(std::move(*frame))) fail("the launcher sent something unexpected");
  }
}

bool ControlChannel::take_save_request() {
  read_requests();
  return std::exchange(save_requested_, false);
}

bool ControlChannel::stop_requested() {
  read_requests();
  return stop_requested_;
}

bool ControlChannel::await_stop() {
  for (;; read_channel()) {
    while (auto frame = reader_.next()) dismissed_ |= set_aside(std::move(*frame)).has_value();
    if (dismissed_ || stop_requested_) return !dismissed_;
  }
}

protocol::Release ControlChannel::pass(protocol::Gate gate, const std::string& address) {
  const protocol::Waiting waiting(main_progress(), protocol::Activity::at_gate);
  send(protocol::Reached{.gate = gate, .address = address});
  return receive<protocol::Release>();
}

void ControlChannel::report(const std::exception_ptr& failure) noexcept {
  const protocol::Failure described = describe(failure);
  std::fprintf(stderr, "%s\n", described.message.c_str());
  try {
    send(described);
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
}

}  // namespace drover::data
