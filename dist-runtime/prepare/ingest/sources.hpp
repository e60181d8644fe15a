#pragma once

#include "dist-runtime/prepare/ingest/description.hpp"

namespace drover::prepare {

enum class TableRole { edges, features, labels, splits };
/// The names of TableRole, as --header takes them.
inline const std::vector<std::string> table_role_names{"edges", "features", "labels", "splits"};

/// Makes the sources of a description, with what the user has said about reading them.
struct Sources {
  const InputOptions& options;
  Workspace& workspace;

  TableHints hints(TableRole role) const;
  TableSource open(const std::string& pattern, const TableHints& hints) const;
  /// "PATTERN", "PATTERN:COLUMN,COLUMN" or "FILE.npz:KEY".
  TableSource named(const std::string& text, TableRole role) const;
  TableSource edges(const std::string& pattern, const std::vector<std::string>& columns) const;
  /// A table of a known layout, which has no ids, and whose columns are not in doubt.
  TableSource by_position(const fs::path& file, TableRole role, const std::string& key = "") const;
  /// The one number in a file, or in an array of an .npz file.
  DeclaredCount count_in(const fs::path& file, const std::string& key = "") const;
};

/// The tables one after another, with their columns matched by name.
TableSource join_tables(std::vector<TableSource> tables);

/// A table of sources and targets, with each edge's relation from a table of one column.
TableSource with_relations(const TableSource& edges, const TableSource& relations,
                           Workspace& workspace);

/// The files or folders in a folder that are called train, valid and test, or the like.
std::array<std::optional<fs::path>, 3> find_split_files(const fs::path& folder);
/// Whether a column of this name gives each node's split, or is one split's mask.
bool names_split_column(std::string_view name);
/// Which split a name such as "val_mask" or "train.txt" is of.
std::optional<graph::Split> split_named(std::string_view name);

}  // namespace drover::prepare
