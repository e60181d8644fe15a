#include "bench/delayed_link.hpp"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <deque>
#include <future>

#include "base/error.hpp"

namespace drover::bench {
namespace {

Fd make_tap(const std::string& space, std::string_view name) {
  // On a thread of its own, since only the thread moves into the namespace.
  return std::async(std::launch::async,
                    [&] {
                      if (setns(open_file(space, O_RDONLY).get(), CLONE_NEWNET) != 0)
                        fail_errno("cannot enter {}", space);
                      Fd tap = open_file("/dev/net/tun", O_RDWR | O_NONBLOCK);
                      ifreq request{};
                      name.copy(request.ifr_name, sizeof request.ifr_name - 1);
                      request.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR;
                      // Segments of 64 KiB pass whole, as they do without the relay.
                      if (ioctl(tap.get(), TUNSETIFF, &request) != 0 ||
                          ioctl(tap.get(), TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4) != 0) {
                        fail_errno("cannot make a tap device");
                      }
                      return tap;
                    })
      .get();
}

}  // namespace

DelayedLink::DelayedLink(const testing::Cluster& cluster, int host)
    : taps_{make_tap(cluster.hub().path(), "near"), make_tap(cluster.hub().path(), "far")} {
  cluster.hub().ip(
      strf("link add spur up type bridge\nlink set {} master spur\nlink set far master "
           "spur up\nlink set near master hub up",
           cluster.host(host).name()));
  for (size_t side = 0; side < taps_.size(); ++side) {
    threads_[side] = std::jthread([this, side](const std::stop_token& stop) {
      relay(stop, taps_[side].get(), taps_[1 - side].get());
    });
  }
}

void DelayedLink::relay(const std::stop_token& stop, int from, int to) const {
  std::deque<std::pair<Instant, std::string>> held;
  std::vector<char> packet(128 * kib);
  while (!stop.stop_requested()) {
    const auto wait =
        held.empty() ? 100ms : std::max<Clock::duration>(held.front().first - Clock::now(), 0ns);
    const timespec timeout{.tv_nsec = wait / 1ns};
    pollfd input{.fd = from, .events = POLLIN};
    ppoll(&input, 1, &timeout, nullptr);
    for (ssize_t size = 0; (size = read(from, packet.data(), packet.size())) > 0;) {
      held.emplace_back(Clock::now() + delay_.load(), std::string(packet.data(), size));
    }
    for (; !held.empty() && held.front().first <= Clock::now(); held.pop_front()) {
      if (write(to, held.front().second.data(), held.front().second.size()) < 0) continue;  // Lost.
    }
  }
}

}  // namespace drover::bench
