#pragma once

// Graphs for tests and benchmarks. Each function partitions one, and returns its path.

#include "tests/harness/program.hpp"

namespace drover::testing {

/// `input` are the arguments of `drover partition`.
std::string partition(const TemporaryDirectory& directory, int parts, const Words& input);

/// `flags` are for `drover generate`.
std::string make_graph(const TemporaryDirectory& directory, int parts, const Words& flags);

/// Users with 3 features who follow one another, and buy items with 7. Each of them is in one of 4
/// groups, and keeps mostly to it. Only the items' features show the group, and only users have
/// labels, so a model must pass messages against "bought". `kind` is a --label-kind.
std::string make_shop(const TemporaryDirectory& directory, int parts,
                      const std::string& kind = "class");
inline constexpr int shop_users = 240;
inline constexpr int shop_items = 80;
/// As CSV fields.
std::string shop_label(int user, const std::string& kind);

/// One of the real graphs, in two parts.
std::string make_real_graph(const TemporaryDirectory& directory, const std::string& name);

/// AIFB's statements, each as three terms; and the same as tab-separated rows.
std::vector<Words> aifb_triples();
std::string aifb_rows();

}  // namespace drover::testing
