#include "dist-runtime/prepare/partition/example_writer.hpp"

#include "dist-runtime/prepare/partition/array_writer.hpp"
#include "dist-runtime/prepare/partition/repeated_examples.hpp"

namespace drover::prepare {
namespace {

/// The arrays of one edge type and one split.
class ExampleArrays {
 public:
  ExampleArrays(const fs::path& directory, graph::Manifest& manifest, size_t number,
                std::optional<graph::Split> split) {
    using enum graph::array::ExampleField;
    const auto open = [&](graph::array::ExampleField field, ElementType element, uint64_t width) {
      writers_.try_emplace(field, directory, manifest, graph::array::examples(number, split, field),
                           element, width, 8 * manifest.edge_types.size());
    };
    const graph::EdgeType& type = manifest.edge_types[number];
    open(ends, ElementType::u32, 2);
    open(ids, ElementType::u32, 1);
    if (type.timed) open(times, ElementType::i64, 1);
    if (!type.features.empty()) open(features, ElementType::f32, type.feature_width());
    for (const graph::LabelSet& set : type.labels) {
      const bool classes = set.kind == "class";
      open(labels, classes ? ElementType::i32 : ElementType::f32, classes ? 1 : set.classes);
    }
  }

  void append(size_t part, std::array<graph::NodeId, 2> nodes, const EdgeRow& row,
              EdgeValues values) {
    using enum graph::array::ExampleField;
    for (auto& [field, writer] : writers_) {
      if (field == ends) writer.append_one(part, nodes);
      if (field == ids) writer.append_one(part, row.id);
      if (field == times) writer.append_one(part, row.time);
      if (field == labels) writer.append(part, values.labels);
      if (field == features) writer.append(part, values.features);
    }
  }

  void finish() {
    for (auto& [field, writer] : writers_) writer.finish();
  }

 private:
  std::map<graph::array::ExampleField, ArrayWriter> writers_;
};

}  // namespace

void write_examples(const fs::path& directory, const CutGraph& graph,
                    std::span<const graph::NodeId> new_id, graph::Manifest& manifest,
                    Workspace& workspace) {
  const InputGraph& input = graph.input;
  if (!input.edge_tensors.empty() || std::ranges::none_of(input.edge_types, has_examples)) return;
  const std::vector<ArcType> types = arc_types(input, Directions::as_given);
  std::map<std::pair<size_t, std::optional<graph::Split>>, ExampleArrays> arrays;
  RepeatedExamples repeated(workspace);
  input.for_each_edge_row(
      workspace, "writing examples", [&](const EdgeRow& row, EdgeValues values) {
        const size_t type = row.edge.tag.type();
        if (!has_examples(input.edge_types[type])) return;
        repeated.add(row, values);
        const uint32_t source = types[type].source + row.edge.source;
        const uint32_t target = types[type].target + row.edge.target;
        arrays.try_emplace({type, row.split}, directory, manifest, type, row.split)
            .first->second.append(graph.part_of[target], {new_id[source], new_id[target]}, row,
                                  values);
      });
  for (auto& [key, some] : arrays) some.finish();
  repeated.warn();
}

}  // namespace drover::prepare
