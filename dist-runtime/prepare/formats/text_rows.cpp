#include "dist-runtime/prepare/formats/text_rows.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/fields.hpp"

namespace drover::prepare {
namespace {

class TextRows final : public Rows {
 public:
  TextRows(std::unique_ptr<Bytes> text, const Dialect& dialect, std::string role,
           Workspace& workspace)
      : name_(text->name()),
        fields_(std::move(text), dialect.separator),
        separator_(dialect.separator),
        unsure_(dialect.unsure),
        role_(std::move(role)),
        workspace_(workspace),
        header_(dialect.names),
        count_(dialect.count) {
    shape_ = {.width = dialect.width,
              .names = dialect.names,
              .comments = dialect.comments,
              .movielens = dialect.separator == Fields::two_colons,
              .ragged = dialect.ragged};
    fields_.on_comment = [this](std::string_view comment) { examine(comment); };
    if (dialect.count) fields_.next();
    if (dialect.short_header) fields_.next();
    for (size_t title = 0; title < dialect.titles && fields_.next(); ++title) {
      workspace.warn(strf("{}: {} is taken for a title, and passed over", fields_.where(),
                          in_quotes(fields_.fields()[0])));
    }
  }

  void expect_header(const std::vector<std::string>& names) {
    if (header_.empty()) header_ = names;
  }

  bool next() override {
    // Files that were joined with `cat` have their header more than once.
    for (;;) {
      if (!fields_.next()) {
        if (count_.value_or(rows_) == rows_) return false;
        fail("{}: its first line promises {}, and there are {}", name_,
             counted(count_.value_or(0), "row"), format_count(rows_));
      }
      const bool header = is_header();
      if (std::exchange(unsure_, false)) {
        workspace_.warn(strf(
            "{0}: the first row is taken for {1}; --header {2} or --no-header {2} settles that",
            fields_.where(), header ? "a header" : "data", role_));
      }
      if (!header) break;
    }
    ++rows_;
    const auto row = fields_.fields();
    if (row.size() < shape_.width ||
        !std::ranges::all_of(row.subspan(shape_.width), &std::string_view::empty)) {
      refuse(strf(
          "the row has {}, and should have {}; mend it, or name the right separator with "
          "--separator{}",
          counted(row.size(), "column"), shape_.width,
          role_ == "edges" ? ". An adjacency list is not read: write a row for each edge" : ""));
    }
    return true;
  }

  Cell cell(size_t column) const override {
    const std::string_view field = fields_.fields()[column];
    return field.empty() ? Cell() : Cell(field);
  }

  std::string where() const override { return rows_ > 0 ? fields_.where() : name_; }

 private:
  bool is_header() {
    const auto row = fields_.fields();
    if (header_.empty() || row.size() < header_.size() ||
        !std::ranges::equal(row.first(header_.size()), header_)) {
      return false;
    }
    // One that was forced on a row of numbers may well come again as data.
    if (number_in(row[0])) header_.clear();
    return true;
  }

  void examine(std::string_view comment) {
    const size_t pieces =
        separator_ == Fields::spaces ? words(comment).size() : split(comment, separator_).size();
    const bool like_a_row = comment.size() > 1 && pieces == shape_.width &&
                            std::string_view(" \t#%").find(comment[1]) == std::string_view::npos;
    if (!like_a_row || std::exchange(warned_of_comment_, true)) return;
    workspace_.warn(
        strf("{}: {} and lines like it are taken for comments; if they are rows, put "
             "their first fields in quotes",
             fields_.where(), in_quotes(comment)));
  }

  std::string name_;
  Fields fields_;
  char separator_;
  bool unsure_;
  std::string role_;
  Workspace& workspace_;
  std::vector<std::string> header_;
  std::optional<uint64_t> count_;
  uint64_t rows_ = 0;
  bool warned_of_comment_ = false;
};

}  // namespace

std::unique_ptr<Rows> open_text(std::unique_ptr<Bytes> bytes, TextHints hints,
                                const TableShape* first, Workspace& workspace) {
  bytes = as_utf8(std::move(bytes));
  if (first != nullptr) {
    hints.least_columns = std::max(hints.least_columns, std::min<size_t>(first->width, 2));
    hints.header = first->names.empty() ? std::optional(false) : std::nullopt;
  }
  Dialect dialect = find_dialect(*bytes, hints);
  if (first != nullptr && !first->names.empty() && dialect.names.empty()) {
    // A header of mostly the same names is one, whatever the rows below it look like.
    hints.header = true;
    Dialect headed = find_dialect(*bytes, hints);
    const std::set<std::string> known(first->names.begin(), first->names.end());
    const auto shared = std::ranges::count_if(headed.names, [&](const std::string& name) {
      return known.contains(name) && !number_in(std::string_view(name)) && !name.empty();
    });
    if (2 * shared > std::ssize(headed.names)) dialect = std::move(headed);
  }
  if (first != nullptr) dialect.unsure = false;
  auto rows = std::make_unique<TextRows>(std::move(bytes), dialect, hints.role, workspace);
  if (first != nullptr) rows->expect_header(first->names);
  return rows;
}

}  // namespace drover::prepare
