#pragma once

#include <span>
#include <string>

namespace drover::prepare {

/// Reads the table of `predict --ids`, or with two node types of `--pairs`, which is written as
/// FILE[:COLUMNS]. Returns its rows as graph/listed_ids.hpp has them. `id_column` is the name that
/// the graph's own table has for the ids, or is empty.
std::string list_ids(const std::string& table, std::span<const std::string> node_types,
                     const std::string& id_column);

}  // namespace drover::prepare
