#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "catalog/settings.hpp"
#include "launcher/config/sections.hpp"

namespace drover::launcher {
namespace {

using Words = std::vector<std::string>;

Dgl read_dgl(const ConfigFile& source, const Value& command) {
  const Value* ip_config = command.find("ip_config");
  if (ip_config == nullptr) ip_config = source.section("cluster").find("hostfile");
  const Value* part_config = command.find("part_config");
  if (ip_config == nullptr || part_config == nullptr) {
    fail("{}: protocol = \"dgl\" needs command.ip_config and command.part_config",
         source.place_of(command));
  }
  Dgl dgl{.ip_config = source.path(*ip_config), .part_config = source.path(*part_config)};
  dgl.machines = read_ip_config(dgl.ip_config);
  dgl.ip_config_hash = hash_file(dgl.ip_config);
  dgl.partition = read_part_config(dgl.part_config);
  if (dgl.partition.parts.size() != dgl.machines.size()) {
    fail("{} has {}, and {} has {}; DGL needs one part for each host", dgl.part_config,
         counted(dgl.partition.parts.size(), "part"), dgl.ip_config,
         counted(dgl.machines.size(), "host"));
  }
  if (const Value* value = command.find("server_threads")) {
    dgl.server_threads = value->count(1, max_per_host);
  }
  if (const Value* value = command.find("graph_format")) {
    dgl.graph_format = value->text();
    for (const std::string_view format : split(dgl.graph_format, ',')) {
      if (trim(format) != "csc" && trim(format) != "csr" && trim(format) != "coo") {
        value->expected("csc, csr or coo, with commas");
      }
    }
  }
  return dgl;
}

/// These keys mean what they do in [train].
void read_checkpoints(const Value& command, bool has_graph, catalog::TrainSpec& train) {
  for (const catalog::Setting& setting : catalog::settings()) {
    const Value* value =
        setting.key.starts_with("checkpoint_") ? command.find(std::string(setting.key)) : nullptr;
    if (value == nullptr) continue;
    if (!has_graph)
      value->refuse("is for a script that uses Drover's Python package, and needs a [graph]");
    setting.field.read(*value, train);
  }
}

}  // namespace

Words read_program(const Value& value) {
  if (!value.is<Value::Array>()) {
    if (trim(value.text()).empty()) value.refuse("is empty");
    return {"bash", "--norc", "-o", "pipefail", "-c", value.text()};
  }
  Words argv;
  for (const Value& word : value.children) argv.push_back(word.text());
  if (argv.empty() || argv[0].empty()) value.refuse("names no program");
  return argv;
}

void read_command(const ConfigFile& source, Config& config) {
  const Value& command = source.section("command");
  if (const Value* train = source.root.find("train"))
    train->refuse("is for the built-in trainer, and cannot go with [command]");
  const Value* graph = source.root.find("graph");
  const Value* run = command.find("run");
  if (run == nullptr) fail("{}: command.run is needed", source.place_of(command));
  Command own{.argv = read_program(*run), .shell = !run->is<Value::Array>()};
  if (const Value* value = command.find("local_rank_flag")) {
    own.local_rank_flag = value->boolean();
    if (own.local_rank_flag && own.shell) value->refuse("needs command.run to be an array");
  }
  if (const Value* value = command.find("after")) own.after = read_program(*value);
  const Value* protocol = command.find("protocol");
  if (protocol != nullptr && protocol->choice(Words{"torch", "dgl"}) == 1) {
    own.dgl = read_dgl(source, command);
  }
  for (const char* key : {"ip_config", "part_config", "graph_format", "server_threads"}) {
    if (const Value* value = command.find(key); value != nullptr && !own.dgl) {
      value->refuse("is for protocol = \"dgl\"");
    }
  }
  if (graph != nullptr && own.dgl)
    graph->refuse("cannot go with protocol = \"dgl\", which reads command.part_config");
  read_checkpoints(command, graph != nullptr, config.train);
  config.train.is_command = graph != nullptr;
  config.servers = own.dgl || graph != nullptr ? 1 : 0;
  config.samplers = graph != nullptr ? 1 : 0;
  config.command = std::move(own);
}

}  // namespace drover::launcher
