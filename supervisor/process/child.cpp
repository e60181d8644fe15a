#include "supervisor/process/child.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "protocol/runtime.hpp"

namespace drover::supervisor {
namespace {

/// Reads once. Returns the number of bytes; none at the end of the stream.
std::optional<size_t> read_into(Descriptor& fd,
                                const std::function<void(std::string_view)>& consume) {
  std::array<char, 65536> buffer;
  const auto count = fd.try_read(buffer);
  if (count > 0) consume({buffer.data(), count.value_or(0)});
  return count;
}

}  // namespace

Child::Child(Loop& loop, const protocol::ProcessSpec& spec, Spawn request,
             std::span<const int> buffers, const fs::path& job_directory, Uplink& uplink)
    : process_(spec.process), uplink_(uplink), to_process_(loop) {
  const auto listen = [&](Fd fd, std::function<void(std::string_view)> consume, bool is_output) {
    sources_.push_back(std::make_unique<Channel>(Channel{.fd = Descriptor(loop, std::move(fd)),
                                                         .consume = std::move(consume),
                                                         .is_output = is_output}));
  };
  std::vector<Fd> theirs;
  for (const bool is_stderr : {false, true}) {
    Pipe pipe = make_pipe();
    theirs.push_back(std::move(pipe.writer));
    listen(
        std::move(pipe.reader),
        [this, is_stderr](std::string_view bytes) {
          ++output_count_;
          streams_[is_stderr ? 1 : 0].written = Clock::now();
          forward(is_stderr, streams_[is_stderr ? 1 : 0].cutter.feed(bytes));
        },
        true);
  }
  if (spec.runtime) {
    auto [ours, link] = make_socket_pair();
    listen(std::move(ours), [this](std::string_view bytes) { relay_up(bytes); }, false);
    theirs.push_back(std::move(link));
    const int page = theirs.emplace_back(make_memfd("drover-progress")).get();
    reserve(page, {.bytes = sizeof(protocol::ProgressPage)}, "a progress page");
    page_ = Mapping(page, Mapping::Access::read, "a progress page");
  } else {
    const std::string path = job_directory / (spec.name + ".progress");
    if (mkfifo(path.c_str(), 0600) != 0 && errno != EEXIST) fail_errno("cannot create {}", path);
    // Open for writing too, so that the pipe does not end each time a writer closes it.
    listen(
        open_file(path, O_RDWR),
        [this](std::string_view bytes) {
          progress_.add(bytes);
          send_metrics(false);
        },
        false);
    request.environment["DROVER_PROGRESS"] = path;
  }

  request.descriptors = {-1};
  for (const Fd& fd : theirs) request.descriptors.push_back(fd.get());
  request.descriptors.insert(request.descriptors.end(), buffers.begin(), buffers.end());
  if (spec.handover) {
    const auto descriptors = std::span(request.descriptors).subspan(protocol::inherited::channel);
    handover_.emplace(loop, job_directory / (spec.name + ".socket"), descriptors);
    request.environment[protocol::handover_variable] = handover_->path();
    request.descriptors.resize(protocol::inherited::channel);
  }
  request.new_session = request.die_with_parent = true;
  pid_ = spawn(request);

  if (handover_) handover_->begin(loop);
  for (const auto& source : sources_) start(loop, pump(*source));
  if (spec.runtime) {
    Descriptor& link = sources_.back()->fd;
    start(loop, to_process_.drain([&link](std::string_view bytes) { return link.write(bytes); }));
  }
}

Task<> Child::pump(Channel& source) {
  while (co_await source.fd.readable()) {
    // With the window shut the pipe fills, and the process waits. Nothing is dropped.
    while (source.is_output && uplink_.window <= 0) co_await uplink_.credited.wait();
    if (!read_into(source.fd, source.consume)) co_return;
  }
}

void Child::drain() {
  for (const auto& source : sources_) {
    // Only what is there now, since a descendant may go on writing for ever.
    int pending = 0;
    ioctl(source->fd.get(), FIONREAD, &pending);
    while (pending > 0) {
      const size_t count = read_into(source->fd, source->consume).value_or(0);
      pending = count == 0 ? 0 : pending - static_cast<int>(count);
    }
  }
}

void Child::flush() {
  drain();
  send_metrics(true);
  forward(false, streams_[0].cutter.finish());
  forward(true, streams_[1].cutter.finish());
}

void Child::close() {
  flush();
  for (const auto& source : sources_) source->fd.close();
  to_process_.finish();
  if (handover_) handover_->close();
  page_ = {};
  streams_ = {};
}

void Child::forward(bool is_stderr, std::string lines) {
  if (lines.empty()) return;
  streams_[is_stderr ? 1 : 0].tail.add(lines);
  uplink_.window -= std::ssize(lines);
  uplink_.send(
      protocol::Output{.process = process_, .is_stderr = is_stderr, .body = std::move(lines)});
}

std::string Child::last_lines() const {
  const auto text = [](const OutputStream& stream) {
    return stream.tail.text().append(stream.cutter.unfinished());
  };
  const std::string errors = text(streams_[1]);
  return trim(errors).empty() || streams_[0].written > streams_[1].written + 10s ? text(streams_[0])
                                                                                 : errors;
}

void Child::relay(std::string_view message) {
  if (page() != nullptr) to_process_.send(message);
}

void Child::relay_up(std::string_view bytes) {
  try {
    frames_.feed(bytes);
    while (const auto frame = frames_.next()) {
      uplink_.send(protocol::Relay{.process = process_, .body = protocol::to_wire(*frame)});
    }
  } catch (const Error& error) {
    // The process's next use of its socket fails, and it exits.
    sources_.back()->fd.close();
    forward(true, strf("drover-supervisor: {}\n", error.what()));
  }
}

void Child::send_metrics(bool last) {
  auto values = progress_.take_metrics(Clock::now(), last);
  if (!values.empty())
    uplink_.send(protocol::Measured{.process = process_, .values = std::move(values)});
}

bool Child::reports_progress() const {
  return page() != nullptr ? page()->beats > 0 : progress_.count() > 0;
}

void Child::describe(protocol::ProcessSnapshot& snapshot) const {
  if (page() == nullptr) {
    snapshot.beats += progress_.count();
    snapshot.step = progress_.step();
    snapshot.note = progress_.note();
    return;
  }
  snapshot.beats += page()->beats;
  snapshot.step = page()->step;
  snapshot.asked_to_stop = page()->asked_to_stop;
  snapshot.collectives = page()->collectives;
  snapshot.collective_microseconds = page()->collective_microseconds;
  snapshot.doing = page()->main;
  // A trainer that samples for itself waits for whatever its sampling thread is doing.
  const protocol::Doing sampling = page()->sampling;
  if ((snapshot.doing.activity == protocol::Activity::awaiting_batch ||
       snapshot.doing.activity == protocol::Activity::awaiting_listed) &&
      sampling.activity != protocol::Activity::unknown) {
    snapshot.doing = sampling;
  }
}

}  // namespace drover::supervisor
