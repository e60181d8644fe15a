#include "dist-runtime/prepare/encode/table_encoder.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/columns.hpp"

namespace drover::prepare {
namespace {

struct EncoderKind {
  std::string_view name;
  std::unique_ptr<ColumnEncoder> (*make)(const EncoderInput&);
  bool takes_lists = false;
};

constexpr std::array<EncoderKind, 6> kinds_of_column{{
    {.name = "number", .make = make_number_encoder},
    {.name = "category", .make = make_category_encoder},
    {.name = "categories", .make = make_categories_encoder, .takes_lists = true},
    {.name = "date", .make = make_date_encoder},
    {.name = "text", .make = make_text_encoder},
    {.name = "vector", .make = make_vector_encoder, .takes_lists = true},
}};

}  // namespace

std::vector<std::string> encoder_kinds() {
  std::vector<std::string> names(kinds_of_column.size());
  std::ranges::transform(kinds_of_column, names.begin(), &EncoderKind::name);
  return names;
}

TableEncoder::TableEncoder(const TableSource& table, const ColumnRoles& roles) : table_(table) {
  const auto rows = table.open();
  for (const FeatureRole& role : roles.features) {
    const EncoderKind& kind = *std::ranges::find(kinds_of_column, role.kind, &EncoderKind::name);
    const bool is_label = is_label_column(*rows, roles, role.column);
    const EncoderInput input{.table = table,
                             .columns = is_label ? find_label_column(*rows, roles, role.column)
                                                 : find_list_column(*rows, role.column),
                             .date_format = roles.date_format_of(role.column.name)};
    if (input.columns.size() > 1 && !kind.takes_lists) {
      fail("{}: {} has {} under the name {}; a list is a \"vector\" or \"categories\"",
           role.column.origin, table.name, counted(input.columns.size(), "value"),
           in_quotes(role.column.name));
    }
    columns_.push_back({.role = role, .is_label = is_label, .encoder = kind.make(input)});
  }
}

void TableEncoder::for_each_row(uint64_t count,
                                const std::function<void(const Rows&)>& visit) const {
  const auto rows = table_.open();
  for (; count > 0 && rows->next(); --count) visit(*rows);
  if (count > 0 || rows->next())
    rows->refuse("the table has changed while it was read; partition it when it is complete");
}

void TableEncoder::fit(uint64_t count, const std::function<bool()>& is_training) {
  for_each_row(count, [&](const Rows& rows) {
    if (!is_training()) return;
    for (const Column& column : columns_) column.encoder->observe(rows);
  });
  for (const Column& column : columns_) {
    graph::Encoder parameters = column.encoder->fit();
    parameters.kind = column.role.kind;
    add(column, parameters);
  }
}

void TableEncoder::adopt(std::span<const graph::FeatureColumn> columns, const std::string& owner) {
  std::vector<Column> unused = std::exchange(columns_, {});
  is_adopted_ = true;
  for (const graph::FeatureColumn& wanted : columns) {
    if (!wanted.encoder) {
      fail("the model takes the features of {} as plain numbers; name their file in `features`",
           owner);
    }
    const auto found = std::ranges::find_if(
        unused, [&](const Column& own) { return own.role.column.name == wanted.name; });
    if (found == unused.end() || found->role.kind != wanted.encoder->kind) {
      fail("the model takes the column {0} of {1} as {2}; put {0} = {2} among its features",
           in_quotes(wanted.name), owner, in_quotes(wanted.encoder->kind));
    }
    found->is_label |= wanted.is_label;
    add(columns_.emplace_back(std::move(*found)), *wanted.encoder);
    unused.erase(found);
    if (set_.columns.back().width != wanted.width)
      fail("the model's encoder of {} is damaged", in_quotes(wanted.name));
  }
  if (unused.empty()) return;
  fail("{}: the model was trained without the column {} of {}; remove it from the features",
       unused[0].role.column.origin, in_quotes(unused[0].role.column.name), owner);
}

void TableEncoder::add(const Column& column, const graph::Encoder& parameters) {
  const std::string& name = column.role.column.name;
  const auto is_sane = [](double number) { return std::abs(number) < 1e200; };
  const size_t width =
      std::ranges::all_of(parameters.numbers, is_sane) ? column.encoder->use(parameters) : 0;
  if (width == 0) fail("the encoder of the column {} is damaged", in_quotes(name));
  set_.columns.push_back(
      {.name = name, .width = width, .encoder = parameters, .is_label = column.is_label});
  set_.width += width;
  if (set_.width > max_features)
    fail("{} gives more than {} features", table_.name, format_count(max_features));
}

std::string TableEncoder::describe() const {
  std::vector<std::string> items(columns_.size());
  for (size_t at = 0; at < items.size(); ++at) {
    items[at] = strf("{} ({}, {} wide)", in_quotes(set_.columns[at].name), columns_[at].role.kind,
                     set_.columns[at].width);
  }
  return listed(items, 200);
}

void TableEncoder::encode(uint64_t count, Workspace& workspace,
                          const std::function<void(std::span<const float>)>& take) const {
  std::vector<float> row(set_.width);
  for_each_row(count, [&](const Rows& rows) {
    std::ranges::fill(row, 0);
    for (size_t at = 0, begin = 0; at < columns_.size(); begin += set_.columns[at++].width)
      columns_[at].encoder->encode(rows, std::span(row).subspan(begin, set_.columns[at].width));
    take(row);
  });
  for (const Column& column : columns_) {
    const std::string_view oddity = column.encoder->oddity();
    if (!is_adopted_ || column.is_label || oddity.empty()) continue;
    workspace.warn_of_drift(table_.name, strf("most values of the column {} are {}",
                                              in_quotes(column.role.column.name), oddity));
  }
}

}  // namespace drover::prepare
