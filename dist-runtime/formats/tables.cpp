#include "dist-runtime/formats/tables.hpp"

#include <glob.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/formats/matrix_market.hpp"
#include "dist-runtime/formats/numpy.hpp"
#include "dist-runtime/formats/parquet.hpp"
#include "dist-runtime/formats/text_rows.hpp"

namespace drover {
namespace {

using namespace std::string_view_literals;

bool is_shard(const fs::path& path) {
  const std::string name = lowercase(path.filename().native());
  const std::string stem = name.substr(0, name.find('.'));
  return name.empty() || (!stem.empty() && stem[0] != '_' && stem != "readme" &&
                          stem != "license" && stem != "licence");
}

void add_files(const fs::path& path, int depth, std::vector<fs::path>& files) {
  if (!fs::is_directory(path)) return files.push_back(path);
  if (depth == 8) fail("{}: the folders are nested too deeply to be shards", path.native());
  for (const std::string& name : list_directory(path)) {
    if (is_shard(name)) add_files(path / name, depth + 1, files);
  }
}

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
  if (lowercase(trim(decode_text(start))).starts_with(matrix_market_banner)) {
    return Format::matrix_market;
  }
  if (start.size() > 262 && start.substr(257).starts_with("ustar")) {
    fail("{} is a tar archive; unpack it first", bytes.name());
  }
  if (start.starts_with("\xfd"
                        "7zXZ\0"sv) ||
      (start.starts_with("BZh") && contains(start, "1AY&SY"))) {
    fail("{} is compressed with xz or bzip2; unpack it, or use gzip or zstd", bytes.name());
  }
  return Format::text;
}

std::vector<fs::path> find_shards(const std::string& pattern) {
  std::vector<fs::path> files;
  if (path_exists(pattern)) {
    add_files(pattern, 0, files);
    if (files.empty()) fail("the folder {} has no files in it", pattern);
  } else if (pattern.find_first_of("*?[{") != std::string::npos) {
    glob_t found{};
    glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);  // NOLINT(concurrency-mt-unsafe)
    const std::vector<fs::path> matches(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    for (const fs::path& match : matches) {
      if (is_shard(match)) add_files(match, 0, files);
    }
    if (files.empty()) fail("no file matches {}", pattern);
  } else {
    fail("cannot open {}: no such file or directory", pattern);
  }
  std::ranges::sort(files, [](const fs::path& first, const fs::path& second) {
    return strverscmp(first.c_str(), second.c_str()) < 0;
  });
  return files;
}

std::unique_ptr<Rows> open_table(std::unique_ptr<Bytes> bytes, const TableHints& hints,
                                 const TableShape* first, Workspace& workspace) {
  switch (format_of(*bytes)) {
    case Format::text:
      return open_text(std::move(bytes), hints.text, first, workspace);
    case Format::parquet:
      return open_parquet(as_region(*bytes, workspace), workspace);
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

std::unique_ptr<Rows> open_table(std::span<const fs::path> shards, const TableHints& hints,
                                 Workspace& workspace) {
  std::vector<RowsOpener> openers;
  for (const fs::path& path : shards) {
    openers.emplace_back([path, hints, &workspace](const TableShape* first) {
      return open_table(open_bytes(path, workspace), hints, first, workspace);
    });
  }
  return concatenate(std::move(openers));
}

}  // namespace drover
