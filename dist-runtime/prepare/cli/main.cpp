// drover-graph: what `drover describe`, `partition`, `generate` and `inspect` execute.

#include <CLI/CLI.hpp>

#include <iostream>

#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "dist-runtime/graph/ids.hpp"
#include "dist-runtime/prepare/cli/generate.hpp"
#include "dist-runtime/prepare/cli/inspect.hpp"
#include "dist-runtime/prepare/cli/list_ids.hpp"
#include "dist-runtime/prepare/cli/partition_command.hpp"
#include "dist-runtime/prepare/cli/rows_to_parquet.hpp"
#include "dist-runtime/prepare/cli/to_parquet.hpp"
#include "dist-runtime/prepare/describe/proposal.hpp"
#include "dist-runtime/prepare/formats/fields.hpp"
#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {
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
  const graph::Manifest manifest = graph::load_manifest(options.graph);
  const auto damage =
      options.verify ? find_damage(options.graph, manifest) : std::vector<std::string>();
  for (const std::string& problem : damage) say("drover: " + problem);
  if (!damage.empty()) return exit_code::refused;
  std::cout << (options.json ? graph_json(manifest) : describe_graph(manifest));
  if (options.verify) say("every part is sound");
  return exit_code::succeeded;
}

/// Paths in a description start at its file, which is most likely where stdout leads.
void describe(std::span<const std::string> tables) {
  std::error_code error;
  const fs::path out = fs::canonical("/proc/self/fd/1", error);
  Workspace workspace(fs::temp_directory_path(), 2 * gib, {.say = say});
  std::cout << describe_tables(
      tables, fs::is_regular_file(out, error) ? out.parent_path() : fs::current_path(), workspace);
}

/// An option whose word is the name of an enumeration's value.
template <class Enum>
void add_choice(CLI::App& command, const char* flag, Enum& value,
                const std::vector<std::string>& names, const char* help) {
  const auto set = [&value, names](const std::string& word) {
    value = static_cast<Enum>(std::ranges::find(names, word) - names.begin());
  };
  command.add_option_function<std::string>(flag, set, help)->check(CLI::IsMember(names));
}

template <class Value>
CLI::Option* add_list(CLI::App& command, const char* flag, Value& value, const char* help) {
  return command.add_option(flag, value, help)->delimiter(',')->allow_extra_args(false);
}

void add_reading_options(CLI::App& command, InputOptions& input) {
  add_list(command, "--columns", input.columns,
           "The edges' SOURCE,TARGET or HEAD,RELATION,TAIL, by name or by number from 1");
  add_list(command, "--node-types", input.node_types,
           "SOURCE,TARGET if the edges' ends are two kinds of node; one name if they are one");
  command
      .add_option("--first-id", input.first_id, "The node of the first row, in tables without ids")
      ->check(CLI::Range(0, INT32_MAX));
  command
      .add_option("--missing-label", input.missing_labels,
                  "A text that stands for no label; may be repeated")
      ->allow_extra_args(false);
  command
      .add_option("--id-column", input.id_columns,
                  "[FILE:]COLUMN of the nodes' ids; `none` for features in order")
      ->allow_extra_args(false);
  for (const bool header : {true, false}) {
    const auto set = [&input, header](const std::vector<std::string>& roles) {
      for (const std::string& role : roles) input.headers[role] = header;
    };
    command
        .add_option_function<std::vector<std::string>>(
            header ? "--header" : "--no-header", set,
            header ? "These tables have a header" : "These have none")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::IsMember(table_role_names));
  }
  command.add_option_function<std::string>(
      "--separator",
      [&input](const std::string& word) {
        if (word == "::") {
          input.separator = Fields::two_colons;
          return;
        }
        input.separator = word == "tab" || word == "\\t" ? '\t' : word == "space" ? ' ' : word[0];
        if ((word.size() != 1 && input.separator != '\t' && word != "space") ||
            input.separator == '"') {
          throw CLI::ValidationError("--separator takes one character, `::`, `tab` or `space`");
        }
      },
      "Between the fields of text tables: a character, `::`, `tab` or `space`");
  add_choice(command, "--label-kind", input.label_kind, label_kind_names, "What the labels are");
  add_choice(command, "--missing-features", input.zero_missing_features, {"refuse", "zero"},
             "For a NaN, and a node with no row of features");
  command.add_option("--node-map", input.node_map, "The original ids of a DistDGL partition");
}

CLI::App* add_partition(CLI::App& app, PartitionCommand& wanted) {
  CLI::App* command = app.add_subcommand("partition", "Cut a graph into parts");
  PartitionOptions& options = wanted.options;
  InputOptions& input = options.input;
  command
      ->add_option("INPUT", input.input,
                   "Edges as text, Parquet, .npy, .npz or Matrix Market; a glob or a folder of "
                   "such; an OGB or LINQS folder; a DistDGL partition's JSON; a TOML description")
      ->required();
  command->add_option("--parts", options.parts, "How many; any number runs on any hosts")
      ->check(CLI::Range(1, graph::max_parts));
  command->add_option("--out", wanted.out, "The directory to create")->required();
  command->add_flag("--undirected", options.undirected, "Store each edge in both directions");
  command->add_option("--features", input.features, "FILE[:COLUMNS]: a table by id, or .npy");
  command->add_option("--labels", input.labels, "FILE[:COLUMN]: numbers or names, or .npy");
  auto* ratios =
      add_list(*command, "--split-ratios", options.split_ratios, "Draw a split, as in 0.6,0.2,0.2");
  auto* named = command->add_option(
      "--split", input.split, "One of OGB's split/, or a folder of train, valid and test files");
  auto* by_time = add_list(*command, "--split-by-time", options.time_shares,
                           "Split from the earliest to the latest, as in 0.8,0.1,0.1");
  command
      ->add_flag("--split-per-source", options.splits_per_source, "Split each source's edges apart")
      ->needs(by_time);
  by_time->excludes(ratios);
  named->excludes(ratios)->excludes(by_time);
  for (const graph::Split split : graph::all_splits) {
    command
        ->add_option(strf("--{}", name(split)), input.split_files.at(static_cast<size_t>(split)),
                     "A file of that split's ids, or a mask")
        ->excludes(ratios)
        ->excludes(by_time)
        ->excludes(named);
  }
  command
      ->add_option("--like", options.like, "Encode the columns as this training job's model does")
      ->type_name("JOB");
  add_reading_options(*command, input);
  command->add_option_function<std::string>(
      "--memory",
      [&wanted](const std::string& size) {
        wanted.memory = parse_size(size);
        if (!wanted.memory) throw CLI::ValidationError("--memory takes a size, such as 2GiB");
      },
      "The most to use; by default three quarters of what is free");
  add_choice(*command, "--method", options.method, {"auto", "metis", "stream"},
             "`auto` is METIS where that fits");
  command
      ->add_option_function<std::string>(
          "--feature-type",
          [&options](const std::string& text) {
            for (const ElementType type : {ElementType::f32, ElementType::f16, ElementType::bf16})
              if (text == name(type)) options.feature_type = type;
          },
          "How nodes' features are stored; f16 and bf16 take half the bytes")
      ->check(CLI::IsMember({"f32", "f16", "bf16"}));
  command->add_option("--seed", options.seed, "For the cut and for --split-ratios")
      ->check(CLI::NonNegativeNumber);
  command->add_flag("--force", wanted.force, "Replace the graph at --out");
  command->add_flag("--from-tensors", options.from_tensors)->group("");
  return command;
}

CLI::App* add_generate(CLI::App& app, GenerateOptions& options) {
  CLI::App* command = app.add_subcommand("generate", "Make a synthetic graph for `partition`");
  const auto setting = [&](const char* flag, auto& value, const char* help, auto least, auto most) {
    command->add_option(flag, value, help)->capture_default_str()->check(CLI::Range(least, most));
  };
  command->add_option("--nodes", options.nodes, "How many")
      ->required()
      ->check(CLI::Range(uint64_t{1}, graph::max_nodes));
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
  command->add_flag("--npy", options.npy, "Write the edges and the features as .npy, not as text");
  command
      ->add_flag("--tables", options.tables,
                 "Write users.csv and friends.csv, for `describe`, in place of OGB's layout")
      ->excludes("--npy", "--features", "--signal", "--train", "--valid", "--test");
  command->add_option("--seed", options.seed, "The same seed gives the same graph");
  command->add_flag("--force", options.force, "Replace the generated graph at --out");
  return command;
}

int run(int argc, char** argv) {
  CLI::App app("Drover's graph tools", "drover");
  app.require_subcommand(1);
  PartitionCommand partition_options;
  GenerateOptions generate_options;
  InspectOptions inspect_options;
  const CLI::App* partitioning = add_partition(app, partition_options);
  const CLI::App* generating = add_generate(app, generate_options);
  CLI::App* inspecting = app.add_subcommand("inspect", "Describe a partitioned graph");
  inspecting->add_option("DIR", inspect_options.graph, "The graph")->required();
  inspecting->add_flag("--json", inspect_options.json, "Print JSON");
  inspecting->add_flag("--verify", inspect_options.verify, "Read and check every part");
  CLI::App* describing =
      app.add_subcommand("describe", "Propose a graph's description from CSV or Parquet files");
  std::vector<std::string> tables;
  describing
      ->add_option("FILE", tables, "Tables with headers; a folder or a quoted glob is one table")
      ->required();
  // For `drover predict --format parquet`, and the Python package's job.write.
  CLI::App* converting = app.add_subcommand("to-parquet")->group("");
  std::string table;
  std::vector<std::string> types;
  converting->add_option("FILE", table)->required();
  converting->add_option("TYPE", types);
  // For `drover predict --ids` and `--pairs`.
  CLI::App* listing = app.add_subcommand("list-ids")->group("");
  listing->add_option("FILE", table)->required();
  listing->add_option("NODE_TYPE", types)->required()->expected(1, 2);
  std::string id_column;
  listing->add_option("--id-column", id_column);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_code::succeeded : exit_code::refused;
  }

  if (inspecting->parsed()) return inspect(inspect_options);
  if (partitioning->parsed()) {
    raise_descriptor_limit();  // Edges are sorted through many scratch files at once.
    std::cout << run_partition(partition_options);
  } else if (describing->parsed()) {
    describe(tables);
  } else if (listing->parsed()) {
    std::cout << list_ids(table, types, id_column);
  } else if (converting->parsed()) {
    types.empty() ? rows_to_parquet(table) : to_parquet(table, types);
  } else if (generating->parsed()) {
    generate(generate_options);
    say(strf("wrote {}; each edge is listed once, so partition it with --undirected",
             generate_options.out));
  }
  return exit_code::succeeded;
}

}  // namespace
}  // namespace drover::prepare

int main(int argc, char** argv) {
  try {
    return drover::prepare::run(argc, argv);
  } catch (const std::bad_alloc&) {
    drover::prepare::say("drover: there is not enough memory for this graph");
  } catch (const std::exception& error) {
    drover::prepare::say(std::string("drover: ") + error.what());
  }
  return drover::exit_code::refused;
}
