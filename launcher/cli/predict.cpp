#include <unistd.h>

#include <set>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "budget/footprint.hpp"
#include "catalog/inputs.hpp"
#include "catalog/tasks.hpp"
#include "dist-runtime/graph/listed_ids.hpp"
#include "dist-runtime/graph/relations.hpp"
#include "launcher/bundle/runtime.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/find_model.hpp"
#include "launcher/cli/launch.hpp"
#include "launcher/cli/load_spec.hpp"
#include "launcher/plan/model_card.hpp"

namespace drover::launcher {
namespace {

/// 1980. A graph whose times are all earlier has steps, or the like, and not dates.
constexpr graph::Time real_dates_begin = 315'532'800'000'000;

/// Checks a request against its model and its graph, and completes the job's settings from it.
class PredictionPlanner {
 public:
  /// `target` is train.target as the cluster file has it.
  PredictionPlanner(const PredictRequest& request, const graph::Manifest& graph, Config& config,
                    Inference& inference, std::string target)
      : request_(request),
        graph_(graph),
        config_(config),
        task_(config.train.task),
        kind_(catalog::task_kind(task_)),
        inference_(inference),
        spec_(inference.spec),
        target_(std::move(target)) {}

  /// Returns the rows of the listing, if there is one.
  std::shared_ptr<const std::string> plan() {
    check_flags();
    const bool listed = !request_.ids.empty() || !request_.pairs.empty();
    if (kind_.ranks_edges && !task_.relation && (listed || spec_.top > 0))
      task_.relation = catalog::choose_ranked_relation(target_, graph_, config_.graph);
    check_split();
    const bool scores_edges = kind_.of_edges || spec_.top > 0 || !request_.pairs.empty();
    spec_.embeddings &= !scores_edges;
    spec_.predictions &= scores_edges || !kind_.ranks_edges;
    if (listed) read_listing();
    config_.train.lists_rows = listed && spec_.top == 0;
    if (config_.train.lists_rows)
      config_.cache_bytes = 0;  // Filling it would read the whole graph.
    budget_rows();
    if (request_.format == "parquet") plan_parquet();
    return listing_;
  }

 private:
  graph::Relation relation() const {
    return graph::list_relations(graph_).at(task_.relation.value_or(0));
  }

  /// The node types of the results' ids.
  std::vector<size_t> id_types() const {
    if (kind_.of_edges || spec_.top > 0 || !request_.pairs.empty())
      return {relation().source, relation().target};
    return {kind_.ranks_edges ? relation().source : task_.target};
  }

  /// Whether the results are of stored edges, as they are for a decoder that needs their features.
  bool takes_stored_edges() const {
    return kind_.of_edges &&
           (request_.pairs.empty() ||
            !catalog::own_features(graph_.type_of(task_.relation.value_or(0))).empty());
  }

  void check_flags() const {
    const bool of_nodes = !kind_.ranks_edges && !kind_.of_edges;
    if (spec_.top > 0 && !kind_.ranks_edges)
      fail("--top needs a model of links, and this is one of {}", kind_.name);
    if (!request_.pairs.empty() && of_nodes)
      fail("--pairs needs a model of edges or links, and this is one of {}; use --ids", kind_.name);
    if (!request_.ids.empty() && kind_.of_edges)
      fail("--ids names nodes, and this model is one of {}; use --pairs", kind_.name);
    const bool scores_edges = kind_.of_edges || spec_.top > 0 || !request_.pairs.empty();
    if (scores_edges && request_.only == "embeddings")
      fail("the scores of edges come with no embeddings; leave out --only");
    if (kind_.ranks_edges && !scores_edges && request_.only == "predictions")
      fail("a model of links has no predictions for nodes; ask for --top K, or score --pairs FILE");
  }

  void check_split() const {
    const auto split = graph::find_split(spec_.split);
    if (!split || (kind_.ranks_edges && spec_.top == 0)) return;
    if (kind_.ranks_edges && split == graph::Split::train)
      fail(
          "--top recommends what a source does not have yet; use --split valid or test, or leave "
          "it out");
    const bool stored = kind_.of_edges || catalog::has_timed_links(task_, graph_);
    const uint64_t size = stored ? graph_.example_count(task_.relation.value_or(0), split)
                          : !kind_.ranks_edges ? graph_.split_size(*split, task_.target)
                                               : graph_.rows(graph::array::held_out_edges(*split)) +
                                                     (task_.edge_split.any() ? 1 : 0);
    if (size > 0) return;
    fail("the graph {} has no {} in the split {}", config_.graph,
         kind_.ranks_edges || kind_.of_edges ? "edges" : "nodes", spec_.split);
  }

  /// drover-graph has the readers of tables.
  void read_listing() {
    const bool of_pairs = !request_.pairs.empty();
    const std::string& file = of_pairs ? request_.pairs : request_.ids;
    std::vector<std::string> argv{graph_program(), "list-ids"};
    const graph::NodeType& first = graph_.node_types[id_types()[0]];
    if (!first.id_column.empty()) argv.push_back("--id-column=" + first.id_column);
    argv.insert(argv.end(), {"--", file, first.name});
    if (of_pairs) argv.push_back(graph_.node_types[id_types()[1]].name);
    const Fd rows = make_memfd("rows");
    const Fd errors = make_memfd("errors");
    const ExitStatus status = wait_for_exit(spawn(
        {.argv = argv, .descriptors = {-1, rows.get(), errors.get()}, .die_with_parent = true}));
    lseek(rows.get(), 0, SEEK_SET);
    lseek(errors.get(), 0, SEEK_SET);
    if (!status.success()) {
      const std::string said = read_to_end(errors.get(), "its errors");
      constexpr std::string_view prefix = "drover: ";
      fail("{}",
           said.empty()
               ? "drover-graph " + status.describe()
               : std::string(trim(said).substr(said.starts_with(prefix) ? prefix.size() : 0)));
    }
    listing_ = std::make_shared<const std::string>(read_to_end(rows.get(), file));
    spec_.listing = {.file = file, .of_pairs = of_pairs, .bytes = listing_->size()};
    for (std::string_view rest = *listing_; const auto row = graph::ListedIds::take(rest);) {
      ++listed_rows_;
      has_times_ |= row->time != graph::timeless;
      // As a spreadsheet's day numbers are, which would be taken for seconds in 1970.
      if (graph_.timeline && row->time > 0 && row->time < graph_.timeline->latest / 1000 &&
          graph_.timeline->latest > real_dates_begin) {
        fail(
            "{}:{}: its time is a small number, and the graph's are dates; write it as 2025-01-31 "
            "23:59:59",
            file, row->line);
      }
    }
    if (of_pairs && !has_times_ && config_.train.samples_by_time() && !takes_stored_edges()) {
      config_.notices.push_back(
          strf("{} has no times, so its pairs see all of the graph, with any edges between them; "
               "--pairs FILE:SOURCE,TARGET,TIME names a column of times",
               file));
    }
  }

  /// Every rank holds the whole listing, and its share of the results.
  void budget_rows() {
    catalog::TrainSpec& train = config_.train;
    uint64_t rows = listed_rows_;
    for (const auto split : graph::splits_and_rest) {
      if (kind_.of_edges && !spec_.listing &&
          (spec_.split.empty() || split == graph::find_split(spec_.split)))
        rows += graph_.example_count(task_.relation.value_or(0), split);
    }
    if (spec_.top > 0 && !spec_.listing) rows = graph_.nodes_of(relation().source);
    const uint64_t each = spec_.top > 0 ? uint64_t{160} * spec_.top
                                        : 192 + 8 * (2 * budget::kept_width(train) + train.hidden);
    train.listed_bytes = 3 * spec_.listing.value_or(protocol::Listing()).bytes +
                         160 * listed_rows_ + (spec_.top > 0 ? 16 * rows : 0);
    train.result_bytes = rows * each;
  }

  std::vector<std::string> parquet_keys() const {
    const auto kind_of = [&](size_t type) {
      return graph_.node_types[type].ids == "string" ? "text" : "integer";
    };
    const std::vector<size_t> types = id_types();
    if (spec_.top > 0) return {kind_of(types[0]), "integer", kind_of(types[1])};
    if (types.size() == 1 && (!kind_.ranks_edges || spec_.listing || !graph_.has_node_types()))
      return {kind_of(types[0])};
    if (types.size() == 1) {
      return {"text", std::ranges::count(graph_.node_types, "string", &graph::NodeType::ids) > 0
                          ? "text"
                          : "integer"};
    }
    std::vector<std::string> keys{kind_of(types[0]), kind_of(types[1])};
    if (!spec_.listing) keys.insert(keys.begin(), "integer");
    if (takes_stored_edges() ? graph_.type_of(task_.relation.value_or(0)).timed : has_times_)
      keys.emplace_back("time");
    return keys;
  }

  void plan_parquet() {
    if (!spec_.shard_directory.empty()) {
      fail(
          "Parquet is written on the launch machine; with --on-hosts, --format npy and --raw-text "
          "are exact too");
    }
    std::set<std::string> columns;
    for (const std::string& name : inference_.class_names) {
      if (columns.insert(lowercase(name)).second ||
          (kind_.picks_one_class && task_.outputs > protocol::most_probabilities))
        continue;
      fail(
          "the label {} differs from another only in case, and the columns of Parquet cannot; "
          "--format npy and --raw-text are exact too",
          in_quotes(name));
    }
    std::vector<std::string> keys = parquet_keys();
    graph_program();  // Refuses a launcher alone, which could not convert the results.
    if (spec_.embeddings) inference_.column_types["embeddings.csv"] = keys;
    if (kind_.picks_one_class)
      keys.emplace_back(are_integers(inference_.class_names) ? "integer" : "text");
    if (spec_.predictions) inference_.column_types["predictions.csv"] = keys;
  }

  const PredictRequest& request_;
  const graph::Manifest& graph_;
  Config& config_;
  catalog::TaskSpec& task_;
  const catalog::TaskKind& kind_;
  Inference& inference_;
  protocol::PredictSpec& spec_;
  std::string target_;
  std::shared_ptr<const std::string> listing_;
  uint64_t listed_rows_ = 0;
  bool has_times_ = false;
};

}  // namespace

int predict_command(const ClusterFile& file, const PredictRequest& request) {
  const OpenedFile opened = open_cluster_file(file);
  Config config = opened.config;
  if (config.command) fail("{} has a [command], and `predict` needs a [graph]", config.file);
  std::string manifest = read_manifest(opened);
  graph::Manifest graph = graph::parse_manifest(manifest, graph::manifest_path(config.graph));
  Inference inference{
      .spec = {.split = request.split == "all" ? "" : request.split,
               .top = request.top,
               .npy = request.format == "npy",
               .raw_text = request.raw_text || request.format == "parquet",
               .predictions = request.only != "embeddings",
               .embeddings = request.only != "predictions",
               .shard_directory = request.on_hosts ? config.output + "/shards" : ""}};
  std::string target = config.train.target;
  TrainedModel model =
      take_model(find_model(request.model, fs::path(config.file).parent_path(), config.output),
                 graph, config, inference);
  auto listing = PredictionPlanner(request, graph, config, inference, std::move(target)).plan();
  if (!request.out.empty()) {
    const fs::path out = (fs::absolute(request.out) / "").lexically_normal().parent_path();
    inference.output = out;
    config.output = out.parent_path();
  }
  show_notices(config);
  config.name += "-predict";
  RuntimeBuild runtime = find_runtime(config);
  JobSpec spec =
      make_spec(std::move(config), std::move(graph), std::move(runtime), std::move(inference));
  spec.model = std::move(model);
  spec.listing = std::move(listing);
  if (opened.coordinator) spec.manifest_text = std::move(manifest);
  return launch(std::move(spec), opened.coordinator, request.detach);
}

}  // namespace drover::launcher
