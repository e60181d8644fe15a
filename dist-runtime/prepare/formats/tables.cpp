#include "dist-runtime/prepare/formats/tables.hpp"

#include <algorithm>
#include <cstring>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/foreign_formats.hpp"
#include "dist-runtime/prepare/formats/matrix_market.hpp"
#include "dist-runtime/prepare/formats/numpy.hpp"
#include "dist-runtime/prepare/formats/parquet.hpp"
#include "dist-runtime/prepare/formats/text_rows.hpp"

namespace drover::prepare {
namespace {

ArrayLayout orient(const ArrayLayout& layout, const TableHints& hints, const std::string& name) {
  using Orientation = TableHints::Orientation;
  if (hints.orientation == Orientation::rows) return layout;
  if (hints.orientation == Orientation::columns && layout.rows == 2) return layout.transposed();
  if (layout.rows == layout.width) {
    fail(
        "{}: the array is square, so it is not plain which way its edges lie; --columns 1,2 takes "
        "each row for an edge, and an adjacency matrix is read from scipy.sparse.save_npz",
        name);
  }
  const bool lengthwise =
      layout.width != 2 && (layout.rows == 2 || (layout.rows == 3 && layout.width > 3));
  return lengthwise ? layout.transposed() : layout;
}

}  // namespace

Format format_of(Bytes& bytes) {
  const std::string_view start = bytes.peek(512);
  if (start.starts_with(npy_magic)) return Format::npy;
  if (start.starts_with("PK\x03\x04")) return Format::zip;
  if (start.starts_with("PAR1\x15")) return Format::parquet;
  refuse_foreign_bytes(start, bytes.name());
  if (has_matrix_market_banner(decode_text(start, bytes.name()))) return Format::matrix_market;
  return Format::text;
}

std::unique_ptr<Rows> open_table(std::unique_ptr<Bytes> bytes, const TableHints& hints,
                                 const TableShape* first, Workspace& workspace) {
  switch (format_of(*bytes)) {
    case Format::text:
      return open_text(std::move(bytes), hints.text, first, workspace);
    case Format::parquet:
      return open_parquet(as_region(*bytes, workspace), hints.ragged_columns, workspace);
    case Format::matrix_market:
      fail("{}: a Matrix Market file is read only as a whole graph, named on its own",
           bytes->name());
    case Format::zip: {
      const Npz archive(*bytes, workspace);
      if (hints.key.empty() && archive.keys().size() > 1) {
        fail("{} has the arrays {}; name one, as in {}:{}", archive.name(),
             listed(archive.keys(), 12), archive.name(), archive.keys()[0]);
      }
      bytes = archive.open(hints.key.empty() ? archive.keys()[0] : hints.key);
      break;
    }
    case Format::npy:
      break;
  }
  const ArrayLayout layout = orient(read_npy_header(*bytes), hints, bytes->name());
  return open_array(std::move(bytes), layout, workspace);
}

std::unique_ptr<Rows> open_table(const std::string& pattern, std::span<const fs::path> shards,
                                 const TableHints& hints, Workspace& workspace) {
  const FolderColumns folders(pattern, shards);
  std::vector<RowsOpener> openers;
  for (const fs::path& path : shards) {
    const RowsOpener own = [path, hints, &workspace](const TableShape* first) {
      return open_table(open_bytes(path, workspace), hints, first, workspace);
    };
    openers.emplace_back([=](const TableShape* first) { return folders.open(path, own, first); });
  }
  return (hints.joins_by_name ? join_by_name : concatenate)(std::move(openers));
}

}  // namespace drover::prepare
