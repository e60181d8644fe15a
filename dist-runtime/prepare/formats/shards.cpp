#include "dist-runtime/prepare/formats/shards.hpp"

#include <glob.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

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

/// Such a table keeps files that it has replaced, and only its log says which.
void refuse_logged_table(const fs::path& folder) {
  const auto is_metadata = [](const std::string& name) { return name.ends_with(".metadata.json"); };
  const char* kind = path_exists(folder / "_delta_log")        ? "a Delta Lake table"
                     : path_exists(folder / ".hoodie")         ? "a Hudi table"
                     : path_exists(folder / "_spark_metadata") ? "the output of a Spark stream"
                     : std::ranges::any_of(list_directory(folder / "metadata"), is_metadata)
                         ? "an Iceberg table"
                         : nullptr;
  if (kind == nullptr) return;
  fail(
      "{} is {}, whose log says which of its files count, and Drover does not read that; export "
      "the table to a folder of plain Parquet files",
      folder.native(), kind);
}

std::string without_escapes(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = 0;
    const std::string_view digits = text.substr(at + 1, 2);
    const bool escape = text[at] == '%' && digits.size() == 2 &&
                        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    plain += escape ? static_cast<char>(byte) : text[at];
    at += escape ? 2 : 0;
  }
  return plain;
}

std::map<std::string, std::string> folder_values(const fs::path& shard) {
  std::map<std::string, std::string> values;
  for (const fs::path& folder : shard.parent_path()) {
    const std::string_view name = folder.native();
    const size_t sign = name.find('=');
    if (sign == 0 || sign == std::string_view::npos) continue;
    const std::string_view value = name.substr(sign + 1);
    values[without_escapes(name.substr(0, sign))] =
        value == "__HIVE_DEFAULT_PARTITION__" ? "" : without_escapes(value);
  }
  return values;
}

class FolderRows final : public Rows {
 public:
  FolderRows(std::unique_ptr<Rows> own, const fs::path& shard, std::span<const std::string> keys,
             const TableShape* first)
      : own_(std::move(own)), width_(own_->shape().width) {
    shape_ = own_->shape();
    if (width_ == 0 || shape_.is_array) return;
    for (size_t column = shape_.names.size(); column < width_; ++column) {
      shape_.names.push_back(first != nullptr && column < first->names.size()
                                 ? first->names[column]
                                 : std::to_string(column + 1));
    }
    auto values = folder_values(shard);
    for (const std::string& key : keys) {
      if (std::ranges::count(shape_.names, key) > 0) continue;
      shape_.names.push_back(key);
      values_.push_back(values[key]);
    }
    shape_.folder_columns = values_.size();
    shape_.width += values_.size();
  }

  bool next() override { return own_->next(); }
  Cell cell(size_t column) const override {
    if (column < width_) return own_->cell(column);
    const std::string_view value = values_[column - width_];
    return value.empty() ? Cell() : Cell(value);
  }
  std::string where() const override { return own_->where(); }

 private:
  std::unique_ptr<Rows> own_;
  size_t width_;
  std::vector<std::string> values_;
};

}  // namespace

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
  std::set<fs::path> folders;
  for (const fs::path& file : files) {
    if (file == pattern) continue;  // A file that the user names is meant.
    fs::path folder = fs::absolute(file).parent_path();
    for (; folders.insert(folder).second; folder = folder.parent_path())
      refuse_logged_table(folder);
  }
  std::ranges::sort(files, [](const fs::path& first, const fs::path& second) {
    return strverscmp(first.c_str(), second.c_str()) < 0;
  });
  return files;
}

FolderColumns::FolderColumns(const std::string& pattern, std::span<const fs::path> shards) {
  const size_t wild = path_exists(pattern) ? std::string::npos : pattern.find_first_of("*?[{");
  const size_t named = wild == std::string::npos ? pattern.size() : pattern.rfind('/', wild) + 1;
  std::set<std::string> found;
  for (const fs::path& shard : shards) {
    for (const auto& [key, value] : folder_values(shard.native().substr(named))) found.insert(key);
  }
  keys.assign(found.begin(), found.end());
}

std::unique_ptr<Rows> FolderColumns::open(const fs::path& shard, const RowsOpener& own,
                                          const TableShape* first) const {
  if (keys.empty()) return own(first);
  TableShape expected = first != nullptr ? *first : TableShape();
  expected.width -= expected.folder_columns;
  const bool numbered = expected.names.empty() || expected.names[0] == "1";
  expected.names.resize(numbered ? 0 : expected.width);
  return std::make_unique<FolderRows>(own(first != nullptr ? &expected : nullptr), shard, keys,
                                      first);
}

}  // namespace drover::prepare
