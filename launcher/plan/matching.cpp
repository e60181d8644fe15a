#include "launcher/plan/matching.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "catalog/models.hpp"
#include "catalog/tasks.hpp"

namespace drover::launcher {
namespace {

using Names = std::vector<std::string>;

/// For each of `names`, its place in `among`, or -1.
std::vector<int> places_in(const Names& among, const Names& names) {
  std::map<std::string_view, int> places;
  for (const std::string& name : among) places.emplace(name, &name - among.data());
  std::vector<int> found(names.size());
  std::ranges::transform(names, found.begin(), [&](const std::string& name) {
    return places.contains(name) ? places[name] : -1;
  });
  return found;
}

/// In quotes, those of `names` that are not in `among`.
Names absent_from(const Names& among, const Names& names) {
  const std::vector<int> places = places_in(among, names);
  Names absent;
  for (size_t at = 0; at < names.size(); ++at) {
    if (places[at] < 0) absent.push_back(in_quotes(names[at]));
  }
  return absent;
}

Names or_numbers(Names names, uint64_t count) {
  for (uint64_t number = names.size(); number < count; ++number)
    names.push_back(std::to_string(number));
  return names;
}

class Matcher {
 public:
  Matcher(const ModelCard& card, const graph::Manifest& graph, const std::string& path)
      : card_(card), graph_(graph), found_(describe_inputs(graph)), path_(path) {}

  Match run() {
    catalog::InputMap& inputs = match_.inputs;
    inputs.signed_sums = card_.signed_sums;
    inputs.node_types = match_names("node type", "node", card_.node_types, found_.node_types);
    match_edges();
    for (size_t type = 0; type < found_.node_types.size(); ++type) {
      const auto ours = static_cast<size_t>(inputs.node_types[type]);
      inputs.features.push_back({.order = match_columns(ours, type), .scales = card_.scales[ours]});
      warn_of_scales(type, inputs.features.back(), card_.features[ours]);
      const catalog::TaskKind& task = catalog::task_kind(card_.train.task);
      if (ours == card_.train.task.target && !task.ranks_edges && !task.of_edges)
        match_.target = type;
      if (card_.train.hides_future()) {
        expect_same("times", "nodes of " + in_quotes(card_.node_types[ours]),
                    std::ranges::count(card_.timed_nodes, card_.node_types[ours]) > 0,
                    !graph_.node_types[type].times.empty());
      }
    }
    if (card_.train.embedding_dim > 0 && card_.graph != graph_.id && card_.version < 3) {
      fail(
          "the model's embeddings are of the graph with id {}, and {} has id {}; a model of this "
          "release finds them by the nodes' ids, so train it again",
          card_.graph, path_, graph_.id);
    }
    match_labels();
    for (const std::string& drift : graph_.drift)
      match_.notices.push_back(strf("the predictions may mean nothing: in {}, {}", path_, drift));
    return match_;
  }

 private:
  /// The model's index for each of the graph's names. `unnamed` is what a graph calls its only one.
  std::vector<int> match_names(const char* what, const char* unnamed, const Names& ours,
                               const Names& theirs) const {
    if (ours.size() == 1 && theirs.size() == 1 &&
        (ours[0] == unnamed || theirs[0] == unnamed || card_.version == 1))
      return {0};
    if (const Names missing = absent_from(theirs, ours); !missing.empty()) {
      fail("the graph {} lacks the model's {}{} {}; it has {}", path_, what,
           missing.size() == 1 ? "" : "s", listed(missing), listed(theirs));
    }
    if (const Names unknown = absent_from(ours, theirs); !unknown.empty()) {
      fail(
          "the model does not know the {}{} {} of the graph {}; partition it without that, or "
          "train again",
          what, unknown.size() == 1 ? "" : "s", listed(unknown), path_);
    }
    return places_in(ours, theirs);
  }

  void match_edges() {
    const catalog::ModelKind& model = catalog::model_kind(card_.train);
    const bool uses_relations = card_.train.task.distmult || card_.train.task.relation ||
                                model.uses_relations || model.is_user_code;
    const bool uses_edges = card_.undirected && card_.train.fanout[0] != 0;
    if (uses_edges && card_.undirected != graph_.undirected) {
      fail(
          "the model's graph was partitioned {0} --undirected, and {1} was not; partition it again "
          "{0} that",
          graph_.undirected ? "without" : "with", path_);
    }
    if (!uses_edges && !uses_relations) return;
    const std::vector<int>& ours = match_.inputs.relations =
        match_names("relation", "edge", card_.relations, found_.relations);
    if (const auto relation = card_.train.task.relation)
      match_.relation = std::ranges::find(ours, static_cast<int>(*relation)) - ours.begin();
    for (size_t type = 0; type < found_.edge_types.size() && !card_.edge_types.empty(); ++type)
      match_edge_columns(ours.at(type), found_.edge_types[type]);
  }

  void expect_same(std::string_view what, const std::string& whose, bool ours, bool theirs) const {
    if (ours == theirs) return;
    fail(
        "the {} had {}{} in training, and in the graph {} they have {}; partition it with the same "
        "description",
        whose, ours ? "" : "no ", what, path_, theirs ? what : "none");
  }

  void match_edge_columns(size_t model_type, const EdgeInputs& theirs) {
    const EdgeInputs& ours = card_.edge_types.at(model_type);
    const std::string whose = "edges of " + in_quotes(ours.name);
    if (card_.train.hides_future()) expect_same("times", whose, ours.timed, theirs.timed);
    if (card_.train.edge_weights) expect_same("weights", whose, ours.weighted, theirs.weighted);
    const auto names = [](const EdgeInputs& type) {
      Names all;
      for (const graph::FeatureColumn& column : type.columns) all.push_back(in_quotes(column.name));
      return all.empty() ? "none" : listed(all);
    };
    if (names(ours) != names(theirs)) {
      fail(
          "the features of the {} were {} in training, and in the graph {} they are {}; partition "
          "it "
          "with the same description",
          whose, names(ours), path_, names(theirs));
    }
    const auto other = std::ranges::mismatch(ours.columns, theirs.columns).in1;
    if (other != ours.columns.end()) refuse_encoder(other->name, " of " + in_quotes(ours.name));
    uint32_t slot = 0;
    for (const EdgeInputs& earlier : std::span(card_.edge_types).first(model_type)) {
      for (const graph::FeatureColumn& column : earlier.columns) slot += column.width;
    }
    match_.edge_slots.push_back(slot);
  }

  [[noreturn]] void refuse_encoder(const std::string& column, const std::string& of_type) const {
    fail(
        "the graph {} encodes the column {}{} differently from the model; partition it again with "
        "--like and the model's job",
        path_, in_quotes(column), of_type);
  }

  std::vector<uint32_t> match_columns(size_t ours, size_t theirs) {
    const std::string of_type =
        graph_.has_node_types() ? " of " + in_quotes(card_.node_types[ours]) : "";
    const std::vector<graph::FeatureColumn>& given = found_.columns[theirs];
    if (card_.columns[ours].empty() || given.empty()) {
      if (card_.features[ours] == found_.features[theirs]) {
        if (!card_.columns[ours].empty())
          match_.notices.push_back(strf(
              "the graph's features{} have no names, so they are taken for the model's in order",
              of_type));
        return {};
      }
      fail("the model takes {} features a {}, and the graph {} has {}", card_.features[ours],
           graph_.has_node_types() ? card_.node_types[ours] : "node", path_,
           found_.features[theirs]);
    }
    struct Place {
      uint64_t first;
      const graph::FeatureColumn* column;
    };
    std::multimap<std::string, Place> left;  // A name that comes twice is matched in order.
    uint64_t end = 0;
    for (const graph::FeatureColumn& column : given)
      left.emplace(column.name, Place{std::exchange(end, end + column.width), &column});
    std::vector<uint32_t> order;
    Names missing;
    for (const auto& [name, width, encoder, is_label] : card_.columns[ours]) {
      const auto found = left.lower_bound(name);
      if (found == left.end() || found->first != name) {
        missing.push_back(in_quotes(name));
        continue;
      }
      if (found->second.column->encoder != encoder) refuse_encoder(name, of_type);
      if (found->second.column->width != width) {
        fail("the model's column {}{} is {} wide, and in the graph {} it is {}", in_quotes(name),
             of_type, width, path_, found->second.column->width);
      }
      for (uint64_t at = 0; at < width; ++at)
        order.push_back(static_cast<uint32_t>(found->second.first + at));
      left.erase(found);
    }
    Names unused;
    for (const auto& [name, place] : left) unused.push_back(in_quotes(name));
    if (!missing.empty()) {
      fail(
          "the graph {} lacks the model's column{} {}{}{}; partition it with features of those "
          "names",
          path_, missing.size() == 1 ? "" : "s", listed(missing), of_type,
          unused.empty() ? "" : strf(", and has {} besides", listed(unused)));
    }
    if (!unused.empty())
      match_.notices.push_back(strf("the model does not use {}{}, which it was not trained on",
                                    listed(unused), of_type));
    if (unused.empty() && std::ranges::is_sorted(order)) order.clear();
    return order;
  }

  /// Warns of features whose scale is far from that in training, as if in other units.
  void warn_of_scales(size_t type, const catalog::FeatureMap& map, uint64_t width) {
    const auto scale_of = [](std::span<const graph::FeatureScale> scales, uint64_t feature) {
      const auto found =
          std::ranges::lower_bound(scales, feature, {}, &graph::FeatureScale::feature);
      return found != scales.end() && found->feature == feature ? *found : graph::FeatureScale();
    };
    Names strange;
    for (uint64_t feature = 0; feature < width && card_.version > 1 && !found_.scales[type].empty();
         ++feature) {
      const uint64_t stored = map.order.empty() ? feature : map.order[feature];
      const graph::FeatureScale was = scale_of(map.scales, feature);
      const graph::FeatureScale is = scale_of(found_.scales[type], stored);
      const float reach =
          std::abs(is.mean - was.mean) + (is.factor > 0 && is.factor != 1 ? 1 / is.factor : 0);
      if (reach * was.factor > 100)
        strange.push_back(graph_.node_types[type].features[0].describe(stored));
    }
    if (strange.empty()) return;
    match_.notices.push_back(
        strf("the values of {} are over 100 times as far out as in training, so the predictions "
             "may mean nothing; are the units the same?",
             listed(strange)));
  }

  void match_labels() {
    const catalog::TaskKind& task = catalog::task_kind(card_.train.task);
    const std::vector<graph::LabelSet>& sets =
        task.of_edges ? graph_.edge_types.at(match_.relation.value_or(0)).labels
                      : graph_.node_types[match_.target].labels;
    if (card_.version == 1 || sets.empty() || sets[0].kind != task.label_kind) return;
    const Names ours = or_numbers(card_.class_names, card_.train.task.outputs);
    const Names theirs = or_numbers(sets[0].class_names, sets[0].classes);
    if (!task.picks_one_class) {
      if (absent_from(theirs, ours).empty()) match_.labels = places_in(theirs, ours);
      return;
    }
    const Names unknown = absent_from(ours, theirs);
    if (unknown.size() < theirs.size()) match_.labels = places_in(ours, theirs);
    if (unknown.empty()) return;
    match_.notices.push_back(
        strf("the model does not know the graph's {} {}, and so never predicts {}",
             unknown.size() == 1 ? "class" : "classes", listed(unknown),
             unknown.size() == 1 ? "it" : "them"));
  }

  const ModelCard& card_;
  const graph::Manifest& graph_;
  ModelCard found_;
  const std::string& path_;
  Match match_;
};

}  // namespace

Match match_inputs(const ModelCard& card, const graph::Manifest& graph,
                   const std::string& graph_path) {
  return Matcher(card, graph, graph_path).run();
}

}  // namespace drover::launcher
