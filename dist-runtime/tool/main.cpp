// drover-graph: what `drover partition`, `drover generate` and `drover inspect` execute.

#include <CLI/CLI.hpp>

#include <iostream>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/ids.hpp"
#include "dist-runtime/tool/generate.hpp"
#include "dist-runtime/tool/inspect.hpp"
#include "dist-runtime/tool/partition.hpp"
#include "protocol/cause.hpp"

namespace drover {
namespace {

struct InspectOptions {
  std::string graph;
  bool json = false;
  bool verify = false;
};

void say(const std::string& line) {
  std::cerr << printable(line) << '\n';
}

int inspect(const InspectOptions& options) {
  const Manifest manifest = load_manifest(options.graph);
  const auto damage =
      options.verify ? find_damage(options.graph, manifest) : std::vector<std::string>();
  for (const std::string& problem : damage) say("drover: " + problem);
  if (!damage.empty()) return exit_code::refused;
  std::cout << (options.json ? graph_json(manifest) : describe_graph(manifest));
  if (options.verify) say("every part is sound");
  return exit_code::succeeded;
}

CLI::App* add_partition(CLI::App& app, PartitionOptions& options) {
  CLI::App* command = app.add_subcommand("partition", "Cut a graph into parts");
  command->add_option("INPUT", options.input, "A folder in OGB's CSV layout")->required();
  command->add_option("--parts", options.parts, "How many; any number runs on any hosts")
      ->required()
      ->check(CLI::Range(1, 4096));
  command->add_option("--out", options.out, "The directory to create")->required();
  command->add_flag("--undirected", options.undirected, "Store each edge in both directions");
  auto* split = command->add_option("--split", options.split, "Which folder of split/ to use");
  command->add_option("--split-ratios", options.split_ratios, "Draw a split, as in 0.6,0.2,0.2")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(split);
  command->add_option("--seed", options.seed, "For METIS and --split-ratios")
      ->check(CLI::NonNegativeNumber);
  command->add_flag("--force", options.force, "Replace the graph at --out");
  return command;
}

CLI::App* add_generate(CLI::App& app, GenerateOptions& options) {
  CLI::App* command = app.add_subcommand("generate", "Make a synthetic graph for `partition`");
  const auto setting = [&](const char* flag, auto& value, const char* help, auto least, auto most) {
    command->add_option(flag, value, help)->capture_default_str()->check(CLI::Range(least, most));
  };
  command->add_option("--nodes", options.nodes, "How many")
      ->required()
      ->check(CLI::Range(uint64_t{1}, max_nodes));
  command->add_option("--out", options.out, "The directory to create")->required();
  setting("--degree", options.degree, "The mean degree", 0.0, 1e5);
  setting("--exponent", options.exponent, "Of the degrees' power law", 1.1, 100.0);
  setting("--max-weight", options.max_weight, "The largest expected degree over the least", 1.0,
          1e9);
  setting("--communities", options.communities, "They are also the classes", 1, 100000);
  setting("--inside", options.inside, "The share of edges within a community", 0.0, 1.0);
  setting("--features", options.features, "For each node", 0, 100000);
  setting("--signal", options.signal, "A community's mark on features, against noise of 1", 0.0,
          1e3);
  setting("--train", options.train, "The share of nodes to train on", 0.0, 1.0);
  setting("--valid", options.valid, "The share to validate on", 0.0, 1.0);
  setting("--test", options.test, "The share to test on", 0.0, 1.0);
  command->add_option("--seed", options.seed, "The same seed gives the same graph");
  command->add_flag("--force", options.force, "Replace the generated graph at --out");
  return command;
}

int run(int argc, char** argv) {
  CLI::App app("Drover's graph tools", "drover");
  app.require_subcommand(1);
  PartitionOptions partition_options;
  GenerateOptions generate_options;
  InspectOptions inspect_options;
  const CLI::App* partitioning = add_partition(app, partition_options);
  const CLI::App* generating = add_generate(app, generate_options);
  CLI::App* inspecting = app.add_subcommand("inspect", "Describe a partitioned graph");
  inspecting->add_option("DIR", inspect_options.graph, "The graph")->required();
  inspecting->add_flag("--json", inspect_options.json, "Print JSON");
  inspecting->add_flag("--verify", inspect_options.verify, "Read and check every part");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_code::succeeded : exit_code::refused;
  }

  if (inspecting->parsed()) return inspect(inspect_options);
  if (partitioning->parsed()) {
    raise_descriptor_limit();  // Every part's features are written at once.
    std::cout << describe_graph(partition(partition_options, say));
  } else if (generating->parsed()) {
    generate(generate_options);
    say(strf("wrote {}; each edge is listed once, so partition it with --undirected",
             generate_options.out));
  }
  return exit_code::succeeded;
}

}  // namespace
}  // namespace drover

int main(int argc, char** argv) {
  try {
    return drover::run(argc, argv);
  } catch (const std::bad_alloc&) {
    drover::say("drover: there is not enough memory for this graph");
  } catch (const std::exception& error) {
    drover::say(std::string("drover: ") + error.what());
  }
  return drover::exit_code::refused;
}
