#include "launcher/transport/ssh_session.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

namespace drover::launcher {

SshSession::SshSession(Loop& loop, Fd socket)
    : loop_(loop),
      socket_(loop, std::move(socket)),
      library_fd_(duplicate(socket_.get()).release()),
      changed_(loop) {
  if (session_ == nullptr) throw std::bad_alloc();
  ssh_options_set(session_, SSH_OPTIONS_FD, &library_fd_);
  ssh_set_counters(session_, nullptr, &packets_);
  ssh_set_blocking(session_, 0);
}

SshSession::~SshSession() {
  if (event_ != nullptr) {
    ssh_event_remove_session(event_, session_);
    ssh_event_free(event_);
  }
  ssh_disconnect(session_);
  ssh_free(session_);
  // libssh closes a descriptor that it was given on some paths, and not on others.
  struct stat theirs{};
  struct stat ours{};
  if (fstat(library_fd_, &theirs) == 0 && fstat(socket_.get(), &ours) == 0 &&
      theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino) {
    ::close(library_fd_);
  }
}

void SshSession::established() {
  event_ = ssh_event_new();
  if (event_ == nullptr) throw std::bad_alloc();
  ssh_event_add_session(event_, session_);
}

Task<bool> SshSession::until(std::function<bool()> done, Timeout patience) {
  const auto alive = shared_from_this();
  Alarm deadline(loop_);
  while (!closed_) {
    // A channel that has seen its end no longer reads the socket by itself.
    if (event_ != nullptr) ssh_event_dopoll(event_, 0);
    const uint64_t packets_before = packets_.in_packets;
    const bool finished = done();
    poke();
    if (finished) co_return true;
    if (packets_.in_packets != packets_before) continue;
    if ((ssh_get_status(session_) & (SSH_CLOSED | SSH_CLOSED_ERROR)) != 0) break;
    deadline.set(patience, [this] {
      timed_out_ = true;
      close();
    });
    co_await changed_.wait();
  }
  close();
  co_return false;
}

void SshSession::poke() {
  if (closed_) return;
  // Any call may have read packets that another task is waiting for.
  if (std::exchange(packets_seen_, packets_.in_packets) != packets_.in_packets) changed_.notify();
  if (!std::exchange(reading_, true)) start(loop_, watch(shared_from_this(), false));
  if ((ssh_get_poll_flags(session_) & SSH_WRITE_PENDING) != 0 && !std::exchange(writing_, true)) {
    start(loop_, watch(shared_from_this(), true));
  }
}

Task<> SshSession::watch(std::shared_ptr<SshSession> self, bool writing) {
  if (writing) {
    co_await self->socket_.writable();
    self->writing_ = false;
    if (!self->closed_) ssh_blocking_flush(self->session_, 0);
    if (ssh_is_connected(self->session_) != 0) self->poke();
  } else {
    co_await self->socket_.readable();
    self->reading_ = false;
  }
  self->changed_.notify();
}

std::string SshSession::error() const {
  return timed_out_ ? "it stopped answering" : ssh_get_error(session_);
}

void SshSession::close() {
  if (std::exchange(closed_, true)) return;
  shutdown(socket_.get(), SHUT_RDWR);  // It also wakes watch().
  changed_.notify();
}

}  // namespace drover::launcher
