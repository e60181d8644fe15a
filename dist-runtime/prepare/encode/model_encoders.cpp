#include "dist-runtime/prepare/encode/model_encoders.hpp"

#include "base/text.hpp"
#include "dist-runtime/graph/features_json.hpp"
#include "dist-runtime/prepare/encode/table_encoder.hpp"

namespace drover::prepare {

DROVER_JSON(ModelEncoders::Relation, name, source, target, columns)
DROVER_JSON(ModelEncoders, node_types, columns, edge_types, undirected)

namespace {

void adopt_columns(TableEncoder* encoder, std::span<const graph::FeatureColumn> columns,
                   const std::string& type) {
  if (encoder != nullptr) return encoder->adopt(columns, in_quotes(type));
  for (const graph::FeatureColumn& column : columns) {
    if (!column.encoder) continue;
    fail("the model takes the column {0} of {1} as {2}; put {0} = {2} among its features",
         in_quotes(column.name), in_quotes(type), in_quotes(column.encoder->kind));
  }
}

void adopt_node_encoders(InputGraph& graph, const ModelEncoders& model) {
  for (InputNodes& nodes : graph.nodes) {
    const auto found = std::ranges::find(model.node_types, nodes.type.name);
    if (found != model.node_types.end()) {
      adopt_columns(nodes.encoder.get(), model.columns[found - model.node_types.begin()], *found);
    } else if (nodes.encoder) {
      fail("the model has no node type {}; call it as the model does, which has {}",
           in_quotes(nodes.type.name), listed(model.node_types));
    }
  }
}

void adopt_edge_encoders(InputGraph& graph, const ModelEncoders& model) {
  std::set<const EdgeTable*> adopted;
  for (size_t number = 0; number < graph.edge_types.size(); ++number) {
    const graph::EdgeType& type = graph.edge_types[number];
    const auto own = graph.table_of_type.find(number);
    const EdgeTable* table = own == graph.table_of_type.end() ? nullptr : own->second;
    const auto found = std::ranges::find_if(model.edge_types, [&](const auto& known) {
      return known.name == type.name && known.source == type.source && known.target == type.target;
    });
    // The relations of one table share its encoders.
    if (found == model.edge_types.end() || (table != nullptr && !adopted.insert(table).second))
      continue;
    adopt_columns(table != nullptr ? table->encoder.get() : nullptr, found->columns, type.name);
  }
  for (const auto& table : graph.edge_tables) {
    if (!table->encoder || adopted.contains(table.get())) continue;
    fail(
        "the model has no relation {} between these node types; describe the edges as they were "
        "for training",
        in_quotes(table->name));
  }
}

}  // namespace

ModelEncoders load_model_encoders(const fs::path& directory) {
  const fs::path path = directory / "model.json";
  if (!path_exists(path)) {
    fail("--like: {} has no model.json; name a training job, or the directory of its results",
         directory.native());
  }
  try {
    auto model = Json::parse(read_file(path)).get<ModelEncoders>();
    if (model.node_types.empty()) fail("{} is damaged: it describes no model", path.native());
    model.columns.resize(model.node_types.size());
    return model;
  } catch (const Json::exception& error) {
    fail("{} is damaged: {}", path.native(), json_fault(error));
  }
}

void adopt_encoders(InputGraph& graph, const ModelEncoders& model) {
  adopt_node_encoders(graph, model);
  adopt_edge_encoders(graph, model);
}

}  // namespace drover::prepare
