#include "dist-runtime/train/results/prediction.hpp"

#include <fcntl.h>

#include <cmath>
#include <numeric>

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "catalog/tasks.hpp"
#include "dist-runtime/client/checkpoint/safetensors.hpp"
#include "dist-runtime/client/embedding_files.hpp"
#include "dist-runtime/client/outgoing.hpp"
#include "dist-runtime/train/inference.hpp"
#include "dist-runtime/train/results/prediction_formats.hpp"
#include "dist-runtime/train/results/result_table.hpp"
#include "dist-runtime/train/tasks/task.hpp"

namespace drover::train {
namespace {

/// Runs the model, keeps its outputs in the output table, and writes them to files.
class Prediction {
 public:
  Prediction(const Rank& rank, const protocol::PredictSpec& spec)
      : rank_(rank),
        spec_(spec),
        task_(rank.train().task),
        results_(rank.graph.shard.find(budget::output_table)),
        class_names_(
            Json::parse(read_file(fs::path(rank.info.self.model_path) / protocol::card_file))
                .value("class_names", std::vector<std::string>())) {
    for (const graph::Split split : graph::all_splits) {
      if (name(split) == spec.split) splits_.push_back(split);
    }
  }

  protocol::Finished run() {
    const auto keep = std::bind_front(&Prediction::keep, this);
    const auto score = LayerwiseInference(rank_, splits_).evaluate(keep);
    protocol::Finished finished{.best = score.value_or(catalog::Score())};
    if (catalog::task_kind(task_).ranks_edges) splits_.clear();  // The splits are of edges.
    rank_.progress.set({.activity = protocol::Activity::saving});
    const std::vector<TextColumn> keys = key_columns();
    std::vector<ResultTable> tables;
    if (spec_.predictions) tables.push_back(predictions(keys));
    if (spec_.embeddings) tables.push_back(embeddings(keys));
    int64_t escaped = 0;
    for (const ResultFormat& format : formats_of(tables, keys.size(), escaped)) {
      for (const graph::Part& part : rank_.data.shard.parts()) {
        if (rank_.session.owns(part)) finished.files.push_back(write(format, part));
      }
      if (format.name.ends_with(".txt")) {
        finished.warnings.push_back(
            strf("{} has a line for each row, since NumPy would pad every row to the longest",
                 format.name));
      }
    }
    rank_.group.sum({&escaped, 1}, protocol::Activity::reducing_evaluation);
    if (escaped > 0) {
      finished.warnings.push_back(
          strf("put ' before {} that a spreadsheet would evaluate; --raw-text and --format parquet "
               "are exact",
               counted(escaped, "field")));
    }
    if (rank_.number() > 0) finished.warnings.clear();
    rank_.progress.set({.activity = protocol::Activity::finished});
    return finished;
  }

 private:
  std::span<float> row_of(graph::NodeId node) const {
    return rank_.data.shard.writable_row(results_, node);
  }

  void keep(std::span<const graph::NodeId> nodes, std::span<const float> out) {
    for (size_t at = 0; at < nodes.size(); ++at) {
      rank_.task.keep(out.subspan(at * task_.outputs, task_.outputs), row_of(nodes[at]));
    }
  }

  std::vector<ResultFormat> formats_of(std::span<const ResultTable> tables, size_t keys,
                                       int64_t& escaped) const {
    std::vector<ResultFormat> formats;
    for (const ResultTable& table : tables) {
      if (!spec_.npy) {
        formats.push_back(csv_format(table, spec_.raw_text ? nullptr : &escaped));
        continue;
      }
      for (const TextColumn& column : std::span(table.texts).subspan(formats.empty() ? 0 : keys))
        formats.push_back(npy_format(column));
      for (const NumberColumns& columns : table.numbers) formats.push_back(npy_format(columns));
    }
    return formats;
  }

  /// The id column, preceded by a type column where several node types have outputs.
  std::vector<TextColumn> key_columns() const {
    TextColumn ids{.name = "id",
                   .file = "ids",
                   .value = [](graph::NodeId, const std::string& id) { return id; },
                   .integers = true};
    std::vector<std::string> names;
    for (const size_t type : types()) {
      names.push_back(rank_.data.manifest.node_types[type].name);
      ids.integers &= rank_.data.manifest.node_types[type].ids == "integer";
    }
    if (spec_.npy && !ids.integers) measure_ids(ids);
    if (names.size() == 1) return {ids};
    const auto type_of = [this, names](graph::NodeId node, const std::string&) {
      return names[rank_.graph.book.type_of(node)];
    };
    return {measured({.name = "type", .file = "types", .value = type_of}, names), ids};
  }

  void measure_ids(TextColumn& ids) const {
    int64_t sum = 0;
    for (const graph::Part& part : rank_.data.shard.parts()) {
      if (!rank_.session.owns(part)) continue;
      for_each_node(part, [&](graph::NodeId, const std::string& id) {
        const size_t length = to_characters(id).size();
        ids.longest = std::max(ids.longest, length);
        sum += static_cast<int64_t>(length);
      });
    }
    rank_.group.sum({&sum, 1}, protocol::Activity::reducing_evaluation);
    ids.usual = sum / std::max<uint64_t>(rows_of(rank_.data.manifest.parts), 1);
    ids.longest = std::ranges::max(gather_all<size_t>(rank_.group, {&ids.longest, 1}));
  }

  ResultTable predictions(const std::vector<TextColumn>& keys) const {
    ResultTable table{.name = "predictions", .texts = keys};
    rank_.task.add_predictions({.outputs = task_.outputs,
                                .names = class_names_,
                                .row = std::bind_front(&Prediction::row_of, this)},
                               table);
    return table;
  }

  ResultTable embeddings(const std::vector<TextColumn>& keys) const {
    const size_t layers = rank_.train().fanout.size();
    const bool of_outputs = catalog::task_kind(task_).ranks_edges || layers == 1;
    const size_t width = of_outputs ? task_.outputs : rank_.train().hidden;
    const graph::ColumnId column =
        of_outputs ? results_ : rank_.graph.shard.find(budget::hidden_table(layers - 2));
    const auto values = [this, column, width](graph::NodeId node) {
      const auto row = rank_.data.shard.writable_row(column, node).last(width);
      return std::vector(row.begin(), row.end());
    };
    return {.name = "embeddings",
            .texts = keys,
            .numbers = {{prefixed("e", width), "embeddings", values}}};
  }

  /// The node types that have results.
  std::vector<size_t> types() const {
    std::vector<size_t> all(
        catalog::task_kind(task_).ranks_edges ? rank_.data.manifest.node_types.size() : 1);
    std::iota(all.begin(), all.end(), task_.target);
    return all;
  }

  void for_each_node(const graph::Part& part,
                     const std::function<void(graph::NodeId, const std::string&)>& visit) const {
    for (const size_t type : types()) {
      const graph::NodeRange all = part.nodes_of(type);
      const auto some =
          splits_.empty() ? std::span<const graph::NodeId>() : part.split(splits_[0], type);
      for (uint32_t at = 0; at < (splits_.empty() ? all.size() : some.size()); ++at) {
        const graph::NodeId node = splits_.empty() ? graph::NodeId{all.begin + at} : some[at];
        visit(node, part.original_id(type, index(node) - all.begin));
        if (at % 1024 == 0) rank_.progress.beat();
      }
    }
  }

  uint64_t rows_of(std::span<const graph::PartSpec> parts) const {
    uint64_t rows = 0;
    for (const size_t type : types()) {
      for (const graph::PartSpec& part : parts)
        rows +=
            splits_.empty() ? part.nodes[type] : part.rows(graph::array::split(splits_[0], type));
    }
    return rows;
  }

  /// A shard that stays on the host is a whole file. Downloaded shards are pieces of one file.
  protocol::ResultFile write(const ResultFormat& format, const graph::Part& part) const {
    const bool stays = !spec_.shard_directory.empty();
    const graph::Manifest& graph = rank_.data.manifest;
    std::string pending;
    if (stays) {
      pending = format.header(rows_of({&graph.parts[part.number()], 1}));
    } else if (part.number() == 0) {
      pending = format.header(rows_of(graph.parts));
    }
    const fs::path directory = stays ? spec_.shard_directory : rank_.info.self.results_path;
    make_directories(directory);
    const fs::path name = format.name;
    protocol::ResultFile result{.name = name, .piece = part.number()};
    result.path =
        directory / strf("{}-{}{}", name.stem().native(), part.number(), name.extension().native());
    AtomicFile file(result.path);
    Hasher hasher;
    const auto flush = [&] {
      file.write(pending);
      hasher.add(pending);
      result.size += pending.size();
      pending.clear();
    };
    for_each_node(part, [&](graph::NodeId node, const std::string& id) {
      format.append(pending, node, id);
      if (pending.size() >= mib) flush();
    });
    flush();
    file.commit(stays ? Durability::synced : Durability::cached);
    result.hash = hasher.digest();
    return result;
  }

  const Rank& rank_;
  const protocol::PredictSpec& spec_;
  const catalog::TaskSpec& task_;
  graph::ColumnId results_;
  std::vector<std::string> class_names_;
  std::vector<graph::Split> splits_;
};

}  // namespace

void load_model(const Rank& rank, const protocol::PredictSpec& spec) {
  const fs::path path = fs::path(rank.info.self.model_path) / protocol::weights_file;
  const Mapping file(open_file(path, O_RDONLY).get(), Mapping::Access::read, path.native());
  const std::string_view bytes(reinterpret_cast<const char*>(file.bytes().data()),
                               file.bytes().size());
  if (hash_bytes(bytes) != spec.hashes.at(protocol::weights_file)) client::refuse_model_file(path);
  rank.learner.load(client::from_safetensors(bytes), 0);
  client::load_embeddings(rank.session, spec);
}

protocol::Finished predict(const Rank& rank, const protocol::PredictSpec& spec) {
  protocol::Finished finished = Prediction(rank, spec).run();
  if (spec.shard_directory.empty())
    client::move_to_outgoing(finished.files, rank.info.self.outgoing_path);
  return finished;
}

}  // namespace drover::train
