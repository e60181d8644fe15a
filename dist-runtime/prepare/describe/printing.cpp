// A proposal as TOML. Nothing from the tables can end a string or a comment, or command a terminal.

#include <algorithm>

#include "base/document.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/describe/proposal.hpp"
#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {
namespace {

/// As toml_string(), and also escapes direction overrides and the like. `text` is UTF-8.
std::string inert_string(std::string_view text) {
  const std::string plain = toml_string(text);
  std::string escaped;
  for (std::string_view rest = plain; !rest.empty();) {
    const auto [letter, bytes] = first_character(rest);
    const std::string_view own = rest.substr(0, std::max<size_t>(bytes, 1));
    escaped += printable(own) == own ? std::string(own) : strf("\\U{:08x}", uint32_t{letter});
    rest.remove_prefix(own.size());
  }
  return escaped;
}

std::string inert_key(std::string_view text) {
  const auto is_bare = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  return std::ranges::all_of(text, is_bare) ? std::string(text) : inert_string(text);
}

/// A comment of as many lines as it needs.
std::string doubt_comment(std::string_view doubt) {
  const std::string text = printable(doubt);
  std::string comment = "# DOUBT:";
  size_t width = comment.size();
  for (const std::string_view word : words(text)) {
    if (width + word.size() >= 100) {
      comment += "\n#  ";
      width = 3;
    }
    comment.append(" ").append(word);
    width += word.size() + 1;
  }
  return comment + "\n";
}

class SectionPrinter {
 public:
  SectionPrinter(const ProposedTable& table, const fs::path& folder)
      : table_(table), folder_(folder) {}

  std::string print() && {
    using enum ProposedColumn::Role;
    text_ = table_.is_edges ? "\n[[edges]]\n" : strf("\n[nodes.{}]\n", inert_key(table_.name));
    for (const std::string& doubt : table_.doubts) text_ += doubt_comment(doubt);
    table_.is_edges ? print_ends() : print_id();
    print_role(time, "time");
    print_role(weight, "weight");
    if (!table_.label_file.empty()) text_ += strf("label_file = {}\n", path(table_.label_file));
    print_role(label, "labels");
    for (const ProposedColumn* column : table_.with_role(label)) {
      if (!column->kind.empty()) text_ += strf("label_kind = \"{}\"\n", column->kind);
    }
    for (const ProposedColumn* column : table_.with_role(split)) {
      const auto own = split_named(column->profile->name);
      if (!table_.is_edges)
        text_ += strf("{} = {}\n", own ? name(*own) : "split", inert_string(name_of(*column)));
    }
    for (const ProposedColumn* column : table_.with_role(key)) {
      if (!table_.is_edges) print_entry("references", *column, column->target);
    }
    for (const ProposedColumn& column : table_.columns) print_feature(column);
    for (const ProposedColumn& column : table_.columns) print_date_format(column);
    return std::move(text_);
  }

 private:
  /// Its name; or its number, where the name would find another column or none.
  std::string name_of(const ProposedColumn& column) const {
    const std::string& name = column.profile->name;
    const bool usable = !name.empty() && is_utf8(name) && !contains(name, {"\0", 1}) &&
                        parse_number<size_t>(name).value_or(SIZE_MAX) > table_.columns.size() &&
                        std::ranges::count(table_.profile.columns, name, &ColumnProfile::name) <= 1;
    return usable ? name : std::to_string(column.profile->number + 1);
  }

  std::string path(const fs::path& file) const {
    return inert_string((file.is_absolute() ? file : fs::proximate(file, folder_)).native());
  }

  void print_files() {
    if (table_.is_edges && table_.split_files.size() == table_.profile.files.size()) {
      for (const auto& [split, file] : table_.split_files)
        text_ += strf("{} = {}\n", split, path(file));
      return;
    }
    std::vector<std::string> files;
    files.reserve(table_.profile.files.size());
    for (const std::string& file : table_.profile.files) files.push_back(path(file));
    text_ += strf("file = {}\n", files.size() == 1 ? files[0] : "[" + join(files, ", ") + "]");
  }

  void print_id() {
    print_files();
    print_role(ProposedColumn::Role::id, "id_column");
    if (table_.with_role(ProposedColumn::Role::id).empty()) text_ += "id_column = \"none\"\n";
  }

  void print_ends() {
    std::vector<const ProposedColumn*> columns = table_.with_role(ProposedColumn::Role::key);
    const auto relations = table_.with_role(ProposedColumn::Role::relation);
    text_ += strf("source = {}\n", inert_string(columns[0]->target));
    if (relations.empty()) text_ += strf("relation = {}\n", inert_string(table_.name));
    text_ += strf("target = {}\n", inert_string(columns[1]->target));
    print_files();
    columns.insert(columns.begin() + 1, relations.begin(), relations.end());
    std::vector<std::string> names;
    for (const ProposedColumn* column : columns) {
      print_doubt(*column);
      names.push_back(inert_string(name_of(*column)));
    }
    text_ += strf("columns = [{}]\n", join(names, ", "));
  }

  void print_doubt(const ProposedColumn& column) {
    if (!column.doubt.empty())
      text_ += doubt_comment(strf("{}: {}.", in_quotes(column.profile->name), column.doubt));
  }

  void print_role(ProposedColumn::Role role, std::string_view key) {
    for (const ProposedColumn* column : table_.with_role(role)) {
      print_doubt(*column);
      text_ += strf("{} = {}\n", key, inert_string(name_of(*column)));
    }
  }

  std::string entry(std::string_view key, const ProposedColumn& column,
                    std::string_view value) const {
    return strf("{}.{} = {}\n", key, inert_key(name_of(column)), inert_string(value));
  }

  void print_entry(std::string_view key, const ProposedColumn& column, std::string_view value) {
    print_doubt(column);
    text_ +=
        (column.role == ProposedColumn::Role::left_out ? "# " : "") + entry(key, column, value);
  }

  void print_feature(const ProposedColumn& column) {
    using enum ProposedColumn::Role;
    if (!column.also_kind.empty()) text_ += entry("features", column, column.also_kind);
    if (column.role != feature && column.role != left_out) return;
    column.kind.empty() ? print_doubt(column) : print_entry("features", column, column.kind);
  }

  void print_date_format(const ProposedColumn& column) {
    if (column.date_format.empty()) return;
    std::string other = column.date_format;
    std::swap(other[1], other[4]);
    text_ += doubt_comment(
        strf("{}: has {} its day or its month first? Take the \"#\" off one line.",
             in_quotes(column.profile->name), in_quotes(column.profile->two_way_date)));
    for (const std::string& format : {column.date_format, other})
      text_ += "# " + entry("date_format", column, format);
  }

  const ProposedTable& table_;
  const fs::path& folder_;
  std::string text_;
};

std::string_view suggested_split(const Proposal& proposal) {
  using enum ProposedColumn::Role;
  std::string_view flag;
  for (const ProposedTable& table : proposal.tables) {
    if (!table.with_role(split).empty() || (table.is_edges && table.split_files.size() > 1))
      return "";
    const bool timed = !table.with_role(time).empty();
    if (!table.with_role(label).empty())
      return timed ? " --split-by-time 0.8,0.1,0.1" : " --split-ratios 0.8,0.1,0.1";
    if (timed && table.is_edges) flag = " --split-by-time 0.8,0.1,0.1";
  }
  return flag;
}

}  // namespace

std::string print_proposal(const Proposal& proposal, const fs::path& folder) {
  std::string text = strf(
      "# Proposed by `drover describe`. Paths start at this file. Settle the doubts, and then:\n"
      "#   drover partition THIS_FILE{} --parts 2 --out graph\n",
      suggested_split(proposal));
  for (const std::string& doubt : proposal.doubts) text += doubt_comment(doubt + ".");
  for (const ProposedTable& table : proposal.tables) {
    if (!table.is_edges) text += SectionPrinter(table, folder).print();
  }
  for (const std::string& type : proposal.bare_types) {
    const auto names_it = [&](const ProposedTable& table) {
      return std::ranges::any_of(table.with_role(ProposedColumn::Role::key),
                                 [&](const ProposedColumn* key) { return key->target == type; });
    };
    if (std::ranges::any_of(proposal.tables, names_it))
      text += strf("\n[nodes.{}] # No file lists them, so they are those that others name.\n",
                   inert_key(type));
  }
  for (const ProposedTable& table : proposal.tables) {
    if (table.is_edges) text += SectionPrinter(table, folder).print();
  }
  return text;
}

}  // namespace drover::prepare
