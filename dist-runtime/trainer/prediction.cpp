#include "dist-runtime/trainer/prediction.hpp"

#include <cmath>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "dist-runtime/checkpoint/safetensors.hpp"
#include "dist-runtime/graph/npy_header.hpp"
#include "dist-runtime/trainer/embedding_files.hpp"
#include "dist-runtime/trainer/evaluator.hpp"
#include "dist-runtime/trainer/result_table.hpp"

namespace drover {
namespace {

/// A node's row of the result table. A model of one layer has its scores behind it.
struct Outcome {
  int32_t label;
  float probability;
};

/// One of the files that were asked for.
struct Format {
  std::string name;
  std::function<std::string(uint64_t rows)> header;
  std::function<void(std::string& out, NodeId node, const std::string& id)> append;
};

class Prediction {
 public:
  Prediction(const Rank& rank, const PredictSpec& spec)
      : rank_(rank),
        spec_(spec),
        results_(table_column(static_cast<int>(table_widths(rank.train()).size() - 1))) {
    for (const Split split : all_splits) {
      if (name(split) == spec.split) splits_.push_back(split);
    }
  }

  Finished run() {
    const auto accuracy =
        Evaluator(rank_, splits_).evaluate(std::bind_front(&Prediction::keep, this));
    Finished finished;
    if (accuracy && spec_.own_graph)
      finished.best = {.valid = accuracy->valid, .test = accuracy->test};
    rank_.progress.set({.activity = Activity::saving});
    for (const Format& format : spec_.npy ? npy_formats() : csv_formats()) {
      for (const Part& part : rank_.data.shard.parts()) {
        if (rank_.keeps(part)) finished.files.push_back(write(format, part));
      }
    }
    rank_.progress.set({.activity = Activity::finished});
    return finished;
  }

 private:
  void keep(std::span<const NodeId> nodes, std::span<const float> out) {
    for (size_t at = 0; at < nodes.size(); ++at) {
      const auto scores = out.subspan(at * spec_.classes, spec_.classes);
      const auto best = std::ranges::max_element(scores);
      double sum = 0;
      for (const float score : scores) sum += std::exp(score - *best);
      const std::span<float> row = rank_.data.shard.writable_row(results_, nodes[at]);
      row[0] = std::bit_cast<float>(static_cast<int32_t>(best - scores.begin()));
      row[1] = static_cast<float>(1 / sum);
      std::ranges::copy(scores.first(row.size() - 2), row.subspan(2).begin());
    }
  }

  Outcome outcome(NodeId node) const {
    const std::span<float> row = rank_.data.shard.writable_row(results_, node);
    return {.label = std::bit_cast<int32_t>(row[0]), .probability = row[1]};
  }

  std::string label(NodeId node) const {
    const int32_t number = outcome(node).label;
    return spec_.class_names.empty() ? std::to_string(number) : spec_.class_names.at(number);
  }

  size_t embedding_width() const {
    return rank_.train().fanout.size() > 1 ? rank_.train().hidden : spec_.classes;
  }

  std::span<const float> embedding(NodeId node) const {
    const size_t layers = rank_.train().fanout.size();
    if (layers == 1) return rank_.data.shard.writable_row(results_, node).subspan(2);
    return rank_.data.shard.writable_row(Evaluator::output_of(layers - 2), node);
  }

  std::vector<Format> csv_formats() const {
    std::vector<Format> formats;
    if (spec_.predictions) {
      formats.push_back({"predictions.csv", [](uint64_t) { return "id,prediction,probability\n"; },
                         [this](std::string& out, NodeId node, const std::string& id) {
                           append_csv_field(out, id);
                           append_csv_field(out += ',', label(node));
                           append_csv_number(out += ',', outcome(node).probability);
                           out += '\n';
                         }});
    }
    if (!spec_.embeddings) return formats;
    std::string header = "id";
    for (size_t column = 0; column < embedding_width(); ++column) header += strf(",e{}", column);
    formats.push_back({"embeddings.csv", [header](uint64_t) { return header + "\n"; },
                       [this](std::string& out, NodeId node, const std::string& id) {
                         append_csv_field(out, id);
                         for (const float value : embedding(node))
                           append_csv_number(out += ',', value);
                         out += '\n';
                       }});
    return formats;
  }

  /// The characters of the longest id of all ranks' parts.
  size_t longest_id() const {
    size_t longest = 1;
    for (const Part& part : rank_.data.shard.parts()) {
      if (!rank_.keeps(part)) continue;
      for_each_node(part, [&](NodeId, const std::string& id) {
        longest = std::max(longest, to_characters(id).size());
      });
    }
    for (const std::string& said :
         rank_.group.gather(std::to_string(longest), Activity::reducing_evaluation)) {
      longest = std::max(longest, parse_number<size_t>(said).value_or(0));
    }
    return longest;
  }

  /// Of text of at most `width` characters, or with no width of integers.
  static Format npy_names(std::string name, size_t width,
                          std::function<std::string(NodeId, const std::string&)> value) {
    const std::string type = width > 0 ? strf("<U{}", width) : "<i8";
    return {
        std::move(name), [type](uint64_t rows) { return npy_header(type, rows, {}); },
        [width, value = std::move(value)](std::string& out, NodeId node, const std::string& id) {
          if (width > 0) return append_npy_text(out, value(node, id), width);
          const int64_t number = parse_number<int64_t>(value(node, id)).value_or(0);
          append_raw<int64_t>(out, {&number, 1});
        }};
  }

  std::vector<Format> npy_formats() const {
    const bool named = rank_.data.manifest.node_types[0].ids != "integer";
    std::vector formats{npy_names("ids.npy", named ? longest_id() : 0,
                                  [](NodeId, const std::string& id) { return id; })};
    if (spec_.predictions) {
      size_t width = 0;
      for (const std::string& name : spec_.class_names) {
        width = std::max(width, to_characters(name).size());
      }
      formats.push_back(npy_names("predictions.npy", width,
                                  [this](NodeId node, const std::string&) { return label(node); }));
      formats.push_back({"probabilities.npy",
                         [](uint64_t rows) { return npy_header("<f4", rows, {}); },
                         [this](std::string& out, NodeId node, const std::string&) {
                           const float probability = outcome(node).probability;
                           append_raw<float>(out, {&probability, 1});
                         }});
    }
    if (!spec_.embeddings) return formats;
    formats.push_back({"embeddings.npy",
                       [this](uint64_t rows) { return npy_header("<f4", rows, embedding_width()); },
                       [this](std::string& out, NodeId node, const std::string&) {
                         append_raw(out, embedding(node));
                       }});
    return formats;
  }

  void for_each_node(const Part& part,
                     const std::function<void(NodeId, const std::string&)>& visit) const {
    for (uint32_t at = 0; at < rows_of(part); ++at) {
      const NodeId node =
          splits_.empty() ? NodeId{part.nodes().begin + at} : part.split(splits_[0])[at];
      visit(node, part.original_id(0, index(node) - part.nodes().begin));
      if (at % 1024 == 0) rank_.progress.beat();
    }
  }

  uint64_t rows_of(const Part& part) const {
    return splits_.empty() ? part.nodes().size() : part.split(splits_[0]).size();
  }

  /// A shard that stays here is a whole file. Those that go home are pieces of one.
  ResultFile write(const Format& format, const Part& part) const {
    const bool stays = !spec_.shard_directory.empty();
    const Manifest& graph = rank_.data.manifest;
    std::string pending;
    if (stays) {
      pending = format.header(rows_of(part));
    } else if (part.number() == 0) {
      pending = format.header(splits_.empty() ? graph.nodes() : graph.split_size(splits_[0]));
    }
    const fs::path directory = stays ? spec_.shard_directory : rank_.member.self.results_path;
    make_directories(directory);
    const fs::path name = format.name;
    ResultFile result{.name = name, .piece = part.number()};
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
    for_each_node(part, [&](NodeId node, const std::string& id) {
      format.append(pending, node, id);
      if (pending.size() >= mib) flush();
    });
    flush();
    file.commit(stays ? Durability::synced : Durability::cached);
    result.hash = hasher.digest();
    return result;
  }

  const Rank& rank_;
  const PredictSpec& spec_;
  ColumnId results_;
  std::vector<Split> splits_;
};

}  // namespace

void load_model(const Rank& rank, const PredictSpec& spec) {
  const fs::path path = fs::path(rank.member.self.model_path) / weights_file;
  const std::string bytes = read_file(path);
  if (hash_bytes(bytes) != spec.hashes.at(weights_file)) refuse_model_file(path);
  rank.learner.load(from_safetensors(bytes), 0);
  load_embeddings(rank, spec);
}

Finished predict(const Rank& rank, const PredictSpec& spec) {
  return Prediction(rank, spec).run();
}

}  // namespace drover
