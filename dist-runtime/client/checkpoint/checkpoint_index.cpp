#include "dist-runtime/client/checkpoint/checkpoint_index.hpp"

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "protocol/stored_json.hpp"

namespace drover::client {

DROVER_JSON(Position, steps, epochs, step, loss, correct, seconds, ranks, batch_size, best, stale,
            eval_fanout)
DROVER_JSON(CheckpointFile, name, size, hash, host)
DROVER_JSON(CheckpointIndex, version, graph, position, files)

std::string to_text(const CheckpointIndex& index) {
  Json json = index;
  json["checksum"] = hash_bytes(dump(json));
  return dump(json, 2) + "\n";
}

CheckpointIndex parse_checkpoint_index(std::string_view text) {
  try {
    Json json = Json::parse(text);
    const auto checksum = json.at("checksum").get<std::string>();
    json.erase("checksum");
    if (json.at("version") > CheckpointIndex::current_version)
      fail("is from a later release of Drover");
    if (hash_bytes(dump(json)) != checksum) fail("is damaged");
    return json.get<CheckpointIndex>();
  } catch (const Json::exception&) {
    fail("is damaged");
  }
}

std::optional<CheckpointName> CheckpointName::parse(std::string_view text) {
  const auto fields = split(text, '-');
  const auto order = split(fields[0], '.');
  if (fields.size() != 3 || order.size() != 2) return std::nullopt;
  const CheckpointName name{.generation = parse_number<int>(order[0]).value_or(0),
                            .serial = parse_number<int>(order[1]).value_or(0),
                            .step = parse_number<uint64_t>(fields[2]).value_or(0)};
  return name.text() == text ? std::optional(name) : std::nullopt;
}

std::string CheckpointName::text() const {
  return strf("{}.{}-step-{}", generation, serial, step);
}

std::vector<CheckpointName> list_checkpoints(const fs::path& checkpoint_dir) {
  std::vector<CheckpointName> names;
  for (const std::string& entry : list_directory(checkpoint_dir)) {
    if (const auto name = CheckpointName::parse(entry)) names.push_back(*name);
  }
  return names;
}

}  // namespace drover::client
