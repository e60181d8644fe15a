#include "launcher/config/dgl_files.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "launcher/config/subnet.hpp"

namespace drover::launcher {
namespace {

constexpr uint16_t default_port = 30050;

protocol::Endpoint parse_machine(std::string_view line) {
  const auto fields = words(line);
  if (fields.empty()) fail("DGL cannot parse a blank line; remove it");
  if (contains(line, "#")) fail("DGL cannot parse a comment; remove it");
  if (fields.size() > 2) fail("DGL takes ADDRESS [PORT] on a line, and nothing more");
  protocol::Endpoint machine{
      .address = std::string(fields[0]),
      .port = fields.size() == 1 ? default_port : parse_number<uint16_t>(fields[1]).value_or(0)};
  if (contains(machine.address, ":") || !Subnet::parse(machine.address + "/32")) {
    fail("{} is not an IPv4 address, and DGL finds its own machine only by one",
         in_quotes(machine.address));
  }
  if (machine.port == 0) fail("{} is not a port", in_quotes(fields[1]));
  return machine;
}

}  // namespace

std::vector<protocol::Endpoint> read_ip_config(const fs::path& path) {
  const std::string text = read_text_file(path);
  if (const std::string raw = read_file(path);
      !raw.empty() && static_cast<unsigned char>(raw[0]) >= 0xef) {
    fail("{}:1: DGL cannot parse a byte-order mark; save the file as plain ASCII", path.native());
  }
  std::vector<protocol::Endpoint> machines;
  for (const std::string_view line : lines(text)) {
    try {
      const protocol::Endpoint machine = parse_machine(line);
      if (std::ranges::count(machines, machine.address, &protocol::Endpoint::address) > 0) {
        fail("{} is there twice, and DGL would take both for the first", machine.address);
      }
      machines.push_back(machine);
    } catch (const Error& error) {
      throw error.within(strf("{}:{}", path.native(), machines.size() + 1));
    }
  }
  if (machines.empty()) fail("{} names no host", path.native());
  return machines;
}

DglPartition read_part_config(const fs::path& path) {
  const std::string text = read_file(path);
  if (text.starts_with("\xef\xbb\xbf")) {
    fail("{}:1: DGL cannot parse a byte-order mark; save the file without one", path.native());
  }
  try {
    const Json json = Json::parse(text);
    DglPartition partition{.graph_name = json.at("graph_name")};
    refuse_fractions(json.at("num_parts"), "num_parts");
    for (int part = 0; part < json.at("num_parts").get<int>(); ++part) {
      const Json& files = json.at(strf("part-{}", part));
      const auto resolve = [&](const char* key) {
        return (path.parent_path() / files.at(key).get<std::string>()).string();
      };
      partition.parts.push_back(
          {.graph = resolve(files.contains("part_graph_graphbolt") ? "part_graph_graphbolt"
                                                                   : "part_graph"),
           .features = {resolve("node_feats"), resolve("edge_feats")}});
    }
    return partition;
  } catch (const Json::exception& error) {
    fail("{} is not a DGL partition's configuration: {}", path.native(), json_fault(error));
  }
}

}  // namespace drover::launcher
