#include "dist-runtime/trainer/prediction.hpp"

#include <cmath>
#include <numeric>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "dist-runtime/checkpoint/safetensors.hpp"
#include "dist-runtime/graph/npy_header.hpp"
#include "dist-runtime/trainer/embedding_files.hpp"
#include "dist-runtime/trainer/evaluator.hpp"
#include "dist-runtime/trainer/outgoing.hpp"
#include "dist-runtime/trainer/result_table.hpp"

namespace drover {
namespace {

/// A node's row of the result table, where it has one class. A model of one layer has its scores
/// behind it.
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
      : rank_(rank), spec_(spec), task_(rank.train().task), results_(result_column(rank.train())) {
    for (const Split split : all_splits) {
      if (name(split) == spec.split) splits_.push_back(split);
    }
  }

  Finished run() {
    const bool classes = task_.objective == Objective::one_class;
    const auto keep =
        std::bind_front(classes ? &Prediction::keep_class : &Prediction::keep_outputs, this);
    const auto score = Evaluator(rank_, splits_).evaluate(task_.links() ? Evaluator::Sink() : keep);
    Finished finished{.best = score.value_or(Score())};
    if (task_.links()) splits_.clear();  // They are of edges.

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
  void keep_outputs(std::span<const NodeId> nodes, std::span<const float> out) {
    for (size_t at = 0; at < nodes.size(); ++at) {
      std::ranges::copy(out.subspan(at * task_.outputs, task_.outputs),
                        rank_.data.shard.writable_row(results_, nodes[at]).begin());
    }
  }

  /// The values, or each label's probability.
  std::vector<float> numbers(NodeId node) const {
    const std::span<float> row = rank_.data.shard.writable_row(results_, node);
    std::vector<float> values(row.begin(), row.end());
    if (task_.objective == Objective::values) return values;
    for (float& value : values) value = 1 / (1 + std::exp(-value));
    return values;
  }

  /// Only links have outputs for every type of node.
  bool names_types() const { return task_.links() && rank_.data.manifest.has_node_types(); }
  const std::string& type_name(NodeId node) const {
    return rank_.data.manifest.node_types[rank_.graph.placement.type_of(node)].name;
  }

  void keep_class(std::span<const NodeId> nodes, std::span<const float> out) {
    for (size_t at = 0; at < nodes.size(); ++at) {
      const auto scores = out.subspan(at * task_.outputs, task_.outputs);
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

  bool embeds_outputs() const { return task_.links() || rank_.train().fanout.size() == 1; }
  size_t embedding_width() const { return embeds_outputs() ? task_.outputs : rank_.train().hidden; }

  std::span<const float> embedding(NodeId node) const {
    if (embeds_outputs()) return rank_.data.shard.writable_row(results_, node).last(task_.outputs);
    return rank_.data.shard.writable_row(Evaluator::output_of(rank_.train().fanout.size() - 2),
                                         node);
  }

  /// `values` gives a node's, and `names` are theirs, or else `prefix` and a number is.
  template <class Values>
  Format csv_numbers(std::string name, size_t width, const std::vector<std::string>& names,
                     const char* prefix, Values values) const {
    std::string header = names_types() ? "type,id" : "id";
    for (size_t column = 0; column < width; ++column) {
      append_csv_field(header += ',',
                       names.empty() ? strf("{}{}", prefix, column) : names.at(column));
    }
    return {std::move(name), [header](uint64_t) { return header + "\n"; },
            [this, values](std::string& out, NodeId node, const std::string& id) {
              if (names_types()) {
                append_csv_field(out, type_name(node));
                out += ',';
              }
              append_csv_field(out, id);
              for (const float value : (this->*values)(node)) append_csv_number(out += ',', value);
              out += '\n';
            }};
  }

  std::vector<Format> csv_formats() const {
    std::vector<Format> formats;
    if (spec_.predictions && task_.objective != Objective::one_class) {
      formats.push_back(csv_numbers("predictions.csv", task_.outputs, spec_.class_names, "p",
                                    &Prediction::numbers));
    } else if (spec_.predictions) {
      formats.push_back({"predictions.csv", [](uint64_t) { return "id,prediction,probability\n"; },
                         [this](std::string& out, NodeId node, const std::string& id) {
                           append_csv_field(out, id);
                           append_csv_field(out += ',', label(node));
                           append_csv_number(out += ',', outcome(node).probability);
                           out += '\n';
                         }});
    }
    if (spec_.embeddings)
      formats.push_back(
          csv_numbers("embeddings.csv", embedding_width(), {}, "e", &Prediction::embedding));
    return formats;
  }

  template <class Values>
  Format npy_numbers(std::string name, size_t width, Values values) const {
    return {std::move(name), [width](uint64_t rows) { return npy_header("<f4", rows, width); },
            [this, values](std::string& out, NodeId node, const std::string&) {
              append_raw<float>(out, (this->*values)(node));
            }};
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
    bool named = false;
    size_t type_width = 1;
    for (const size_t type : types()) {
      const NodeType& nodes = rank_.data.manifest.node_types[type];
      named |= nodes.ids != "integer";
      type_width = std::max(type_width, to_characters(nodes.name).size());
    }
    std::vector formats{npy_names("ids.npy", named ? longest_id() : 0,
                                  [](NodeId, const std::string& id) { return id; })};
    if (names_types()) {
      formats.push_back(npy_names("types.npy", type_width, [this](NodeId node, const std::string&) {
        return type_name(node);
      }));
    }
    if (spec_.predictions && task_.objective != Objective::one_class) {
      formats.push_back(npy_numbers("predictions.npy", task_.outputs, &Prediction::numbers));
    } else if (spec_.predictions) {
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
    if (spec_.embeddings)
      formats.push_back(npy_numbers("embeddings.npy", embedding_width(), &Prediction::embedding));
    return formats;
  }

  /// Those that have results.
  std::vector<size_t> types() const {
    std::vector<size_t> all(task_.links() ? rank_.data.manifest.node_types.size() : 1);
    std::iota(all.begin(), all.end(), task_.target);
    return all;
  }

  void for_each_node(const Part& part,
                     const std::function<void(NodeId, const std::string&)>& visit) const {
    for (const size_t type : types()) {
      const NodeRange all = part.nodes_of(type);
      const auto some = splits_.empty() ? std::span<const NodeId>() : part.split(splits_[0], type);
      for (uint32_t at = 0; at < (splits_.empty() ? all.size() : some.size()); ++at) {
        const NodeId node = splits_.empty() ? NodeId{all.begin + at} : some[at];
        visit(node, part.original_id(type, index(node) - all.begin));
        if (at % 1024 == 0) rank_.progress.beat();
      }
    }
  }

  uint64_t rows_of(std::span<const PartSpec> parts) const {
    uint64_t rows = 0;
    for (const size_t type : types()) {
      for (const PartSpec& part : parts)
        rows += splits_.empty() ? part.nodes[type] : part.rows(array::split(splits_[0], type));
    }
    return rows;
  }

  /// A shard that stays here is a whole file. Those that go home are pieces of one.
  ResultFile write(const Format& format, const Part& part) const {
    const bool stays = !spec_.shard_directory.empty();
    const Manifest& graph = rank_.data.manifest;
    std::string pending;
    if (stays) {
      pending = format.header(rows_of({&graph.parts[part.number()], 1}));
    } else if (part.number() == 0) {
      pending = format.header(rows_of(graph.parts));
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
  const TaskSpec& task_;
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
  Finished finished = Prediction(rank, spec).run();
  if (spec.shard_directory.empty()) hand_over(finished.files, rank.member.self.outgoing_path);
  return finished;
}

}  // namespace drover
