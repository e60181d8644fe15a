#include "supervisor/process/handover.hpp"

#include <sys/socket.h>

#include "base/local_socket.hpp"

namespace drover::supervisor {

Handover::Handover(Loop& loop, fs::path path, std::span<const int> descriptors)
    : path_(std::move(path)), listener_(loop, listen_locally(path_)) {
  for (const int fd : descriptors) descriptors_.push_back(duplicate(fd));
}

Task<> Handover::serve() {
  while (co_await listener_.readable()) {
    Fd accepted(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!accepted) continue;
    const LocalSocket socket(std::move(accepted));
    for (const Fd& fd : std::exchange(descriptors_, {})) socket.send_value('d', fd.get());
  }
}

void Handover::close() {
  listener_.close();
  descriptors_.clear();
}

}  // namespace drover::supervisor
