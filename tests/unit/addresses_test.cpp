// The choice of data addresses, on interfaces that are only described.

#include "launcher/job/preflight.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;

TEST_CASE("The fastest private link is tried first, then the one that SSH came by") {
  std::vector<Site> sites(2);
  sites[0].prepared.interfaces = {
      {.address = "127.0.0.1"},
      {.address = "198.51.100.2", .prefix_bits = 24, .megabits = 400000},
      {.address = "203.0.113.2", .prefix_bits = 24},
      {.address = "fd00::2", .megabits = 100000},
      {.address = "172.17.0.1", .megabits = 1000},
      {.address = "100.64.0.2", .megabits = 1000, .carries_ssh = true},
      {.address = "10.1.128.2", .megabits = 100000}};
  sites[1].prepared.interfaces = {{.address = "203.0.113.3"}};
  const auto order = [&](const std::optional<Subnet>& network) {
    Words addresses;
    for (const Interface& interface : AddressSearch::candidates(sites, 0, network))
      addresses.push_back(interface.address);
    return addresses;
  };
  CHECK(order({}) ==
        Words{"10.1.128.2", "100.64.0.2", "172.17.0.1", "203.0.113.2", "198.51.100.2", "fd00::2"});
  sites[1].prepared.interfaces.push_back({.address = "fd00::3"});
  CHECK(order({})[3] == "fd00::2");
  CHECK(order(Subnet::parse("0.0.0.0/0"))[0] == "198.51.100.2");
  CHECK(order(Subnet::parse("10.1.128.0/17")) == Words{"10.1.128.2"});
  CHECK(order(Subnet::parse("10.1.0.0/17")).empty());
  CHECK(order(Subnet::parse("fd00::/8")) == Words{"fd00::2"});
}

/// What preflight says of two hosts that reach each other at these addresses.
std::string objection_to(const std::string& file, const Words& addresses) {
  Preflight preflight(plan_of(file), {.job = "j"}, false, {});
  for (const size_t host : {0, 1}) {
    const int bits = contains(addresses[host], ":") ? 64 : 24;
    preflight.note(host,
                   Prepared{.descriptor_limit = 1 << 20,
                            .memory = {.total = 64 * gib, .available = 60 * gib},
                            .interfaces = {{.address = addresses[host], .prefix_bits = bits}}});
  }
  for (const size_t host : {0, 1}) preflight.note(host, Probed{});
  REQUIRE(preflight.done());
  if (preflight.problems().empty()) return join(preflight.warnings(), "");
  const Problem& problem = std::get<Obstacle>(preflight.problems()[0]).problem;
  return strf("refused: {}; {}", problem.what, problem.advice);
}

TEST_CASE("Public addresses are taken only on one subnet, or if cluster.network allows them") {
  for (const Words& fine : {Words{"10.0.0.1", "192.168.1.1"},
                            {"100.64.0.1", "100.127.9.1"},
                            {"fc00::1", "fdff::1"},
                            {"203.0.113.1", "203.0.113.2"},
                            {"2001:db8::1", "2001:db8::2"}})
    CHECK(objection_to(runtime_file(2), fine).empty());
  for (const Words& exposed : {Words{"203.0.113.1", "198.51.100.1"},
                               {"10.0.0.1", "198.51.100.1"},
                               {"2001:db8::1", "2001:db8:1::1"}}) {
    CHECK_THAT(objection_to(runtime_file(2), exposed), has("refused: ") && has("cluster.network"));
    CHECK_THAT(objection_to(command_file(2), exposed), !has("refused: ") && has("unencrypted"));
  }
  CHECK(objection_to("cluster.network = '0.0.0.0/0'\n" + runtime_file(2),
                     {"203.0.113.1", "198.51.100.1"})
            .empty());
}

}  // namespace
}  // namespace drover::testing
