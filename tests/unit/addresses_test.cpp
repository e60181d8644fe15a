// The choice of data addresses, on interfaces that are only described.

#include "launcher/job/preflight.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;

using Interfaces = std::vector<Interface>;

/// Each is as "10.0.0.1/24", with its link's speed after a space if that is known.
Interfaces interfaces_at(const Words& addresses) {
  Interfaces all;
  for (const std::string& text : addresses) {
    const auto fields = words(text);
    const auto halves = split(fields[0], '/');
    all.push_back({.name = strf("eth{}", all.size()),
                   .address = std::string(halves[0]),
                   .prefix_bits = must(parse_number<int>(halves[1])),
                   .megabits = fields.size() > 1 ? must(parse_number<int>(fields[1])) : 0});
  }
  return all;
}

struct Searched {
  Words probed;
  Words chosen;
  std::string objection;
};

/// The preflight of two hosts, which reach each other at any address but those that begin "172.".
Searched run_preflight(const std::string& file, const std::array<Interfaces, 2>& hosts) {
  Preflight preflight(plan_of(file), {.job = "j"}, false, {});
  Searched found;
  std::optional<Probe> probe;
  for (const size_t host : {0, 1}) {
    probe = preflight.note(host, Prepared{.descriptor_limit = 1 << 20,
                                          .memory = {.total = 64 * gib, .available = 60 * gib},
                                          .interfaces = hosts.at(host)});
  }
  while (probe) {
    Probed result;
    for (const ProbeTarget& target : probe->targets) {
      found.probed.push_back(target.address);
      if (target.address.starts_with("172."))
        result.failures.push_back({target.host, target.address});
    }
    preflight.note(0, result);
    probe = preflight.note(1, result);
  }
  for (const Site& site : preflight.sites()) found.chosen.push_back(site.data.address);
  found.objection = join(preflight.warnings(), "");
  for (const Incident& incident : preflight.problems()) {
    const Problem& problem = std::get<Obstacle>(incident).problem;
    found.objection += strf("refused: {}; {}", problem.what, problem.advice);
  }
  return found;
}

Searched choice_for(const Words& first, const Words& second, const std::string& keys = "") {
  return run_preflight(keys + runtime_file(2), {interfaces_at(first), interfaces_at(second)});
}

TEST_CASE("All hosts use their fastest link of the most private kind that all of them have") {
  const Words first{"127.0.0.1/8",          "203.0.113.1/24 400000", "fd00::1/64 100000",
                    "172.17.0.1/16 200000", "100.64.0.1/10 1000",    "10.1.0.1/16 100000"};
  const Words second{"203.0.113.2/24", "10.1.0.2/16"};
  CHECK(choice_for(first, second).chosen == Words{"10.1.0.1", "10.1.0.2"});
  CHECK_THAT(choice_for(first, second).objection, has("though the public eth1 is faster"));
  CHECK(choice_for(first, second, "cluster.network = '0.0.0.0/0'\n").chosen[0] == "203.0.113.1");
  CHECK(choice_for(first, {"203.0.113.2/24", "fd00::2/64"}).chosen == Words{"fd00::1", "fd00::2"});

  const Searched campus = choice_for(first, {"203.0.113.2/24", "172.18.0.1/16"});
  CHECK(campus.probed == Words{"203.0.113.1", "203.0.113.2"});
  CHECK(campus.objection.empty());
  CHECK(choice_for({"172.16.0.1/16", "fd00::1/64"}, {"10.0.0.2/8", "fd00::2/64"}).chosen ==
        Words{"fd00::1", "fd00::2"});

  auto by_ssh = interfaces_at({"10.0.0.1/24", "10.0.1.1/24"});
  by_ssh[1].carries_ssh = true;
  CHECK(run_preflight(runtime_file(2), {by_ssh, interfaces_at({"10.0.0.2/24"})}).chosen[0] ==
        "10.0.1.1");
}

TEST_CASE("A command is warned of a public address that comes first on its private interface") {
  std::array hosts{interfaces_at({"203.0.113.1/32", "10.0.0.1/24"}),
                   interfaces_at({"203.0.113.2/32", "10.0.0.2/24"})};
  for (Interfaces& host : hosts) host[1].name = "eth0";
  CHECK(run_preflight(runtime_file(2), hosts).objection.empty());
  CHECK_THAT(run_preflight(command_file(2), hosts).objection,
             has("take the first address of eth0, which is 203.0.113.1"));
}

std::string objection_to(const std::string& file, const Words& addresses) {
  const auto at = [&](size_t host) {
    return interfaces_at({addresses[host] + (contains(addresses[host], ":") ? "/64" : "/24")});
  };
  return run_preflight(file, {at(0), at(1)}).objection;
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
