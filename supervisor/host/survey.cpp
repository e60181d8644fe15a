#include "supervisor/host/survey.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace drover::supervisor {
namespace {

std::optional<std::string> numeric_address(const sockaddr* address) {
  const void* bytes = nullptr;
  if (address != nullptr && address->sa_family == AF_INET) {
    bytes = &reinterpret_cast<const sockaddr_in*>(address)->sin_addr;
  } else if (address != nullptr && address->sa_family == AF_INET6) {
    const in6_addr* six = &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
    if (!IN6_IS_ADDR_LINKLOCAL(six)) bytes = six;  // Peers would need their own scope id for it.
  }
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (bytes == nullptr ||
      inet_ntop(address->sa_family, bytes, text.data(), text.size()) == nullptr) {
    return std::nullopt;
  }
  return text.data();
}

int count_bits(const sockaddr* mask) {
  if (mask == nullptr) return 0;
  if (mask->sa_family == AF_INET)
    return std::popcount(reinterpret_cast<const sockaddr_in*>(mask)->sin_addr.s_addr);
  int bits = 0;
  for (const uint8_t byte : reinterpret_cast<const sockaddr_in6*>(mask)->sin6_addr.s6_addr)
    bits += std::popcount(byte);
  return bits;
}

std::optional<std::string> check_file(const protocol::RequiredFile& file) {
  try {
    if (access(file.path.c_str(), R_OK) != 0) fail_errno("cannot read {}", file.path);
    if (!file.hash.empty() && hash_file(file.path) != file.hash) {
      fail("{} differs from the launch machine's", file.path);
    }
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

std::vector<protocol::Interface> list_interfaces(std::string_view ssh_connection) {
  const auto ssh = words(ssh_connection);  // The client's address and port, then the server's.
  std::vector<protocol::Interface> interfaces;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return interfaces;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    const auto address = numeric_address(entry->ifa_addr);
    if (!address || (entry->ifa_flags & IFF_UP) == 0) continue;
    const auto speed = try_read_file(strf("/sys/class/net/{}/speed", entry->ifa_name));
    interfaces.push_back(
        {.name = entry->ifa_name,
         .address = *address,
         .prefix_bits = count_bits(entry->ifa_netmask),
         .megabits = std::max(parse_number<int>(trim(speed.value_or(""))).value_or(0), 0),
         .carries_ssh = ssh.size() == 4 && ssh[2] == *address});
  }
  freeifaddrs(list);
  return interfaces;
}

int count_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::min(cores, cpu_quota(ProcFs(), getpid()).value_or(cores));
}

int count_gpus(const Environment& environment) {
  const auto present = std::ranges::count_if(list_directory("/dev"), [](std::string_view name) {
    return name.starts_with("nvidia") && parse_number<int>(name.substr(6));
  });
  const auto visible = environment.find("CUDA_VISIBLE_DEVICES");
  if (visible == environment.end()) return static_cast<int>(present);
  const auto entries = split(visible->second, ',');
  // CUDA stops at the first entry that names no device.
  const auto end = std::ranges::find_if(
      entries, [](std::string_view entry) { return entry.empty() || entry.starts_with('-'); });
  return static_cast<int>(std::min(present, end - entries.begin()));
}

Spawn glibc_query() {
  return {.argv = {"getconf", "GNU_LIBC_VERSION"}, .environment = {{"PATH", "/usr/bin:/bin"}}};
}

std::optional<protocol::Problem> check_platform(const protocol::Platform& needs,
                                                std::string_view printed) {
  const std::string advice =
      "build this release of Drover on the hosts, and name where it is installed in cluster.prefix";
  if (!path_exists(needs.loader)) {
    return protocol::Problem{
        .what = strf("the runtime needs glibc, and there is no {}", needs.loader),
        .advice = advice};
  }
  const auto fields = words(printed);
  if (fields.size() != 2 || fields[0] != "glibc") return std::nullopt;  // The loader will tell.
  const auto numbers = split(fields[1], '.');
  const std::array found{parse_number<int>(numbers[0]).value_or(0),
                         parse_number<int>(numbers[numbers.size() > 1 ? 1 : 0]).value_or(0)};
  if (found >= needs.glibc) return std::nullopt;
  return protocol::Problem{.what = strf("its glibc is {}, and the runtime needs {}.{} or later",
                                        fields[1], needs.glibc[0], needs.glibc[1]),
                           .advice = advice};
}

std::vector<protocol::Problem> check_requirements(const protocol::Prepare& order,
                                                  const Environment& environment,
                                                  const std::string& directory) {
  std::vector<protocol::Problem> problems;
  const std::string path = environment.contains("PATH") ? environment.at("PATH") : "/usr/bin:/bin";
  for (const std::string& program : order.programs) {
    if (find_program(program, path, directory)) continue;
    if (contains(program, "/")) {
      problems.push_back({.what = strf("the program {} is missing, or is not executable", program),
                          .advice = "put it at that path on every host"});
    } else {
      problems.push_back({.what = strf("the program {} is not in PATH ({})", program, path),
                          .advice = "job.setup can activate its environment, as in "
                                    "setup = \"source ~/env.sh\""});
    }
  }
  std::string_view reported;
  for (const protocol::RequiredFile& file : order.files) {
    if (file.what == reported) continue;  // One missing file of a kind says enough.
    if (const auto fault = check_file(file)) {
      reported = file.what;
      problems.push_back(
          {.what = strf("{}: {}", file.what, *fault),
           .advice = "copy it from the launch machine to the same path on the host"});
    }
  }
  return problems;
}

}  // namespace drover::supervisor
