// The files that one table is spread over.
#pragma once

#include "base/files.hpp"
#include "dist-runtime/prepare/formats/rows.hpp"

namespace drover::prepare {

/// A file, the files below a folder, or those that a pattern matches; with numbers in names in
/// numerical order. Hidden files, those that begin with "_", a README and a LICENSE are left out.
/// Throws if there is none, or if a table's log decides which of them count.
std::vector<fs::path> find_shards(const std::string& pattern);

/// The columns that folders called KEY=VALUE stand for, as Hive, Spark and pandas write them.
struct FolderColumns {
  /// Finds the keys of the folders below the one that `pattern` names.
  FolderColumns(const std::string& pattern, std::span<const fs::path> shards);

  /// Opens a shard, with these columns after its own.
  std::unique_ptr<Rows> open(const fs::path& shard, const RowsOpener& own,
                             const TableShape* first) const;

  std::vector<std::string> keys;
};

}  // namespace drover::prepare
