#pragma once

#include <deque>
#include <span>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace drover {

/// One end of a Unix stream socket, which carries descriptors beside its bytes. It blocks.
class LocalSocket {
 public:
  explicit LocalSocket(Fd fd) : fd_(std::move(fd)) {}
  /// The path's directory may be longer than a socket's address.
  static LocalSocket connect(const fs::path& path);

  int get() const { return fd_.get(); }
  /// False if the other end has closed. `passed` travels with the first byte.
  bool send(std::span<const std::byte> bytes, int passed = -1) const;
  /// Fills `bytes`. False if the other end closes first.
  bool receive(std::span<std::byte> bytes);
  template <class Plain>
  bool send_value(const Plain& value, int passed = -1) const {
    return send(std::as_bytes(std::span(&value, 1)), passed);
  }
  template <class Plain>
  bool receive_value(Plain& value) {
    return receive(std::as_writable_bytes(std::span(&value, 1)));
  }
  /// The oldest descriptor that has been received. Throws if there is none.
  Fd take_descriptor();

  /// Whether receive() has something to return within the time. A signal ends the wait too.
  bool is_readable(Duration patience) const;
  /// Ends the waits at both ends, even if a forked process holds the socket too.
  void shut_down() const;
  pid_t peer_pid() const;

 private:
  Fd fd_;
  std::deque<Fd> received_;
};

/// Replaces any socket that is at the path.
Fd listen_locally(const fs::path& path);

}  // namespace drover
