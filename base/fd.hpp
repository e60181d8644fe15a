#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace drover {

/// Owns a file descriptor. All descriptors that this header creates are close-on-exec.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    other.close();
    return *this;
  }
  ~Fd() { close(); }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  void close();
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd reader;
  Fd writer;
};

Pipe make_pipe();
std::pair<Fd, Fd> make_socket_pair();
/// Anonymous shared memory, free of /dev/shm's limit. The name only shows in /proc.
Fd make_memfd(const std::string& name);
Fd open_file(const std::string& path, int flags, unsigned mode = 0666);
Fd duplicate(int fd);

/// Writes every byte, waiting if need be. `name` is what an error calls the descriptor.
void write_all(int fd, std::string_view bytes, std::string_view name);
/// Returns 0 at the end of the stream, and when a non-blocking descriptor has nothing.
size_t read_some(int fd, std::span<char> buffer, std::string_view name);
std::string read_to_end(int fd, std::string_view name);

}  // namespace drover
