#include "tests/harness/plans.hpp"

#include "base/format.hpp"

namespace drover::testing {

using namespace graph;
using namespace launcher;

Plan plan_of(const std::string& text, size_t parts) {
  Config config = parse_config(text, "/jobs/job.toml");
  if (config.command) return make_plan(make_spec(std::move(config)));
  Manifest graph{.max_degree = 50,
                 .node_types = {{.features = {{.width = 10}}, .labels = {{.classes = 3}}}},
                 .edge_types = {{}}};
  graph.parts.assign(
      parts,
      {.nodes = {1000}, .edges = {5000}, .arrays = {{array::split(Split::train), {.rows = 100}}}});
  return make_plan(make_spec(std::move(config), graph, {.directory = "/opt/drover"}));
}

std::string runtime_file(int hosts, int trainers, int samplers) {
  return strf(
      "graph.path = 'g'\ncluster.hosts = ['gpu[1-{}]']\nroles = {{trainers = {}, samplers = {}}}\n",
      hosts, trainers, samplers);
}

std::string command_file(int hosts, int trainers) {
  return strf("command.run = ['train']\ncluster.hosts = ['gpu[1-{}]']\nroles.trainers = {}\n",
              hosts, trainers);
}

}  // namespace drover::testing
