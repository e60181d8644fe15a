// For the tests that read what `predict` has written.
#pragma once

#include "base/hash.hpp"
#include "tests/cluster/drill.hpp"

namespace drover::testing {

/// A CSV file without quotes: each id's fields, by the names of their columns.
using Table = std::map<std::string, std::map<std::string, std::string>>;

/// Two hosts on this machine, which start sooner than fake ones.
struct LocalCluster : Cluster {
  LocalCluster() : Cluster({.transport = "local"}) {}

  /// With these files, named from the cluster's directory. Returns the setting for the graph.
  std::string partition(const Words& arguments, int parts = 2) const {
    const std::string graph = "graph-" + random_hex(6);
    const Outcome outcome =
        drover(Words{"partition", "--parts", std::to_string(parts), "--out", graph} + arguments);
    INFO(outcome.err);
    REQUIRE(outcome.code == 0);
    return "graph.path=" + graph;
  }

  std::string result_path(const std::string& name) const {
    return status()["result"]["output"].get<std::string>() + "/" + name;
  }

  /// The rows in their order, each with its fields by the names of their columns.
  std::vector<Table::mapped_type> result_rows(const std::string& name = "predictions.csv") const {
    const std::string text = read_file(result_path(name));
    const auto all = lines(text);
    const auto names = split(all.at(0), ',');
    std::vector<Table::mapped_type> rows;
    for (const std::string_view line : std::span(all).subspan(1)) {
      const auto fields = split(line, ',');
      rows.emplace_back();
      for (size_t at = 0; at < names.size(); ++at)
        rows.back()[std::string(names[at])] = fields.at(at);
    }
    return rows;
  }

  /// Checks that `predict` succeeds, and returns its predictions.
  std::vector<Table::mapped_type> predict(const std::string& file, const Words& flags) const {
    check_success(*this, drover(Words{"predict", file} + flags));
    return result_rows();
  }

  /// The rows by their first column.
  Table result_table(const std::string& name) const {
    const std::string text = read_file(result_path(name));
    const auto rows = lines(text);
    const auto names = split(rows.at(0), ',');
    Table table;
    for (const std::string_view row : std::span(rows).subspan(1)) {
      const auto fields = split(row, ',');
      for (size_t at = 1; at < names.size(); ++at)
        table[std::string(fields[0])][std::string(names[at])] = fields.at(at);
    }
    return table;
  }
};

/// The largest difference between two tables' numbers. Their texts must be the same.
inline double distance(const Table& one, const Table& other) {
  REQUIRE(one.size() == other.size());
  double most = 0;
  for (const auto& [id, row] : one) {
    for (const auto& [name, field] : row) {
      const std::string& theirs = other.at(id).at(name);
      const auto number = parse_number<double>(field);
      if (!number && field != theirs)
        FAIL(id << " has the " << name << " " << field << " and " << theirs);
      if (number) most = std::max(most, std::abs(*number - std::stod(theirs)));
    }
  }
  return most;
}

}  // namespace drover::testing
