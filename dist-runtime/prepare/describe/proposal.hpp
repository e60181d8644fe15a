// A description of a graph that `drover describe` proposes, from its tables' names and values.
#pragma once

#include <list>

#include "dist-runtime/prepare/describe/profile.hpp"

namespace drover::prepare {

struct ProposedColumn {
  enum class Role { open, id, key, relation, split, time, weight, label, feature, left_out };

  const ColumnProfile* profile = nullptr;
  Role role = Role::open;
  std::string target;  ///< The node type that a key names.
  /// As a feature; or for a label, its label_kind. One that is left out has the kind that would
  /// suit it, if any does.
  std::string kind;
  std::string also_kind;  ///< For a time or a label that is a feature too.
  std::string doubt;
  std::string date_format;  ///< A format that the user must confirm.
};

struct ProposedTable {
  TableProfile profile;
  std::string name;  ///< Of its node type, or of its relation.
  bool is_edges = false;
  std::vector<ProposedColumn> columns;
  std::vector<std::string> doubts;
  /// For edges whose files are called train, valid and test: each of those, by its split's name.
  std::map<std::string, std::string> split_files;
  /// For nodes whose labels are in a file of their own.
  std::string label_file;

  /// The columns that have the role, in order.
  std::vector<ProposedColumn*> with_role(ProposedColumn::Role role);
  std::vector<const ProposedColumn*> with_role(ProposedColumn::Role role) const;
};

struct Proposal {
  std::list<ProposedTable> tables;
  std::list<ProposedTable> side_tables;  ///< They have no section, but may lend a column to one.
  std::set<std::string> bare_types;      ///< The node types that have no table.
  std::vector<std::string> doubts;
};

/// Decides which tables are nodes and which are edges, and finds their ids and foreign keys.
Proposal propose_structure(std::vector<TableProfile> tables);
/// Gives the other columns their roles: times, labels, weights and features.
void propose_roles(Proposal& proposal);
/// The proposal as TOML, for a file in `folder`.
std::string print_proposal(const Proposal& proposal, const fs::path& folder);

/// Whether one of the name's words is in the list.
bool has_word(std::string_view name, std::string_view list);
/// From 0, how strongly the column's name and values suggest a label.
int label_likelihood(const ColumnProfile& column, bool of_edges);

/// `drover describe`: the three steps above, for these files, folders or globs.
std::string describe_tables(std::span<const std::string> patterns, const fs::path& folder,
                            Workspace& workspace);

}  // namespace drover::prepare
