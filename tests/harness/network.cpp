#include "tests/harness/network.hpp"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::testing {
namespace {

Fd create_namespace() {
  Fd handle;
  // Only the thread moves, and the descriptor keeps the namespace alive after it.
  std::thread([&] {
    if (unshare(CLONE_NEWNET) == 0) {
      handle = Fd(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
    }
  }).join();
  return handle;
}

}  // namespace

bool NetworkNamespace::available() {
  return geteuid() == 0 && tool("ip") && tool("nsenter") && tool("unshare") && create_namespace();
}

NetworkNamespace::NetworkNamespace() : handle_(create_namespace()) {
  if (!handle_) fail("cannot create a network namespace");
}

std::string NetworkNamespace::path() const {
  return strf("/proc/{}/fd/{}", getpid(), handle_.get());
}

void NetworkNamespace::ip(const std::string& commands) const {
  must_run(enter() + Words{"sh", "-c", R"(printf '%s\n' "$1" | "$0" -batch -)",
                           tool("ip").value_or("ip"), commands});
}

void NetworkNamespace::shape(const std::string& link, const std::string& discipline) const {
  const auto pieces = words(discipline);
  must_run(enter() + Words{tool("tc").value_or("tc"), "qdisc", "replace", "dev", link, "root"} +
           Words(pieces.begin(), pieces.end()));
}

}  // namespace drover::testing
