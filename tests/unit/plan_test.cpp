#include <catch2/generators/catch_generators.hpp>

#include "budget/footprint.hpp"
#include "launcher/plan/fitness.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"

namespace drover::testing {
namespace {

using namespace budget;
using namespace launcher;
using namespace protocol;

TEST_CASE("Embeddings go to memory, or to a local disk, or are refused with the numbers") {
  Plan plan =
      plan_of(runtime_file(2) + "train = {embedding_dim = 16384, fanout = [1], batch_size = 1}");
  const Footprint needs = plan.needs(0);
  REQUIRE(needs.embeddings == 2000ULL * 16384 * 3 * sizeof(float));
  Prepared host{.checkpoint_disk = {.device = 1},
                .descriptor_limit = 1024,
                .memory = {.total = 8 * gib, .available = needs.required() - 1}};
  std::string notices;
  const auto problems = [&] {
    for (const std::string& notice : fit_to_host(plan, 0, host)) notices += notice;
    std::string all;
    for (const Problem& problem : check_fitness(plan, 0, host, total_footprint(plan)))
      all += problem.what;
    return all;
  };

  SECTION("Memory") {
    host.memory.available = gib;
    CHECK(problems().empty());
    CHECK_FALSE(plan.hosts[0].disk_backlog);
  }
  SECTION("A disk") {
    CHECK(problems().empty());
    CHECK(plan.hosts[0].disk_backlog);
    CHECK_THAT(notices, has("gpu1 keeps 375 MiB of embeddings and their state in a file"));
  }
  SECTION("A small disk") {
    host.scratch_disk.free = 400 * mib;
    CHECK_THAT(problems(),
               has("375 MiB of embeddings") && has("needs 500 MiB") && has("400 MiB free"));
  }
  SECTION("No local disk") {
    host.scratch_disk.kind = GENERATE(Disk::Kind::network, Disk::Kind::memory);
    CHECK_THAT(problems(), has("is not on a local disk"));
  }
  SECTION("Checkpoints on a shared disk need room for every host's") {
    host.checkpoint_disk.free = 4 * needs.checkpoint;
    CHECK(problems().empty());
    host.checkpoint_disk.kind = Disk::Kind::network;
    CHECK_THAT(problems(), has("three checkpoints need 2.9 GiB"));
  }
}

TEST_CASE("What auto chose is kept, on other hardware too, as far as it fits") {
  Plan plan = plan_of(runtime_file(2));
  const Choice kept{.threads = 3, .cache_limit = 64 * kib};
  Prepared host{.cores = 64, .memory = {.total = gib, .available = gib}};
  CHECK(fit_to_host(plan, 0, host, &kept).empty());
  CHECK(plan.hosts[0].threads == 3);
  CHECK(plan.hosts[0].cache_limit == 64 * kib);
  host.memory.available = mib;
  CHECK_THAT(fit_to_host(plan, 0, host, &kept).at(0), has("last bits may change"));
}

}  // namespace
}  // namespace drover::testing
