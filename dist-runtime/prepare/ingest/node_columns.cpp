#include "dist-runtime/prepare/ingest/node_columns.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {
namespace {

std::string name_of(const Rows& rows, size_t column) {
  return column < rows.shape().names.size() ? rows.shape().names[column] : "";
}

bool is_features(const NodeTable& node_table, const TableSource& table) {
  if (node_table.files.table) return node_table.files.table->shares_a_file_with(table);
  return !node_table.files.features.empty() && &table == node_table.files.features.data();
}

/// What --id-column says of this table, if anything.
std::string wanted_id_column(const NodeTable& node_table, const TableSource& table) {
  // Several tables of features have no ids.
  std::vector<const TableSource*> tables;
  if (!node_table.files.features.empty()) tables.push_back(node_table.files.features.data());
  if (node_table.files.labels) tables.push_back(&*node_table.files.labels);
  for (const auto& split : node_table.files.splits) {
    if (split) tables.push_back(&*split);
  }
  std::string for_all;
  for (const std::string& said : node_table.files.id_columns) {
    const auto named = std::ranges::find_if(
        tables, [&](const TableSource* one) { return said.starts_with(one->name + ":"); });
    if (named == tables.end()) {
      for_all = said;
    } else if ((*named)->shares_a_file_with(table)) {
      return said.substr((*named)->name.size() + 1);
    }
  }
  return for_all;
}

/// The flag that says that this column has the table's ids.
std::string id_flag(const TableSource& table, const Rows& rows, size_t column) {
  return "--id-column " + shell_quote(strf("{}:{}", table.name, column_argument(rows, column)));
}

/// A column that may hold the ids.
struct Candidate {
  enum Kind { row_number, first, foreign_id, own_id };

  size_t column;
  Kind kind;
  ColumnSample sample;
};

/// The columns that the user has named in this file, for this use or as its labels.
std::vector<size_t> named_columns(const NodeTable& node_table, const TableSource& table,
                                  const Rows& rows) {
  std::vector<size_t> named = find_columns(rows, table.columns);
  std::ranges::copy(columns_with_roles(rows, node_table.files.roles), std::back_inserter(named));
  if (const auto& labels = node_table.files.labels; labels && labels->shares_a_file_with(table)) {
    std::ranges::copy(find_columns(rows, labels->columns), std::back_inserter(named));
  }
  return named;
}

std::vector<Candidate> list_candidates(const NodeTable& node_table, const TableSource& table,
                                       const Rows& rows) {
  const TableShape& shape = rows.shape();
  const std::vector<size_t> named = named_columns(node_table, table, rows);
  const std::set<size_t> taken(named.begin(), named.end());
  std::vector<Candidate> found;
  bool first = true;
  for (size_t column = 0; column < shape.width - shape.folder_columns && found.size() < 64;
       ++column) {
    const std::string name = name_of(rows, column);
    if (!shape.names.empty() && names_row_number(name)) {
      if (!taken.contains(column)) found.push_back({column, Candidate::row_number});
      continue;
    }
    const bool in_list =
        !name.empty() && (name == name_of(rows, column + 1) || name == name_of(rows, column - 1));
    if (taken.contains(column) || in_list || names_split_column(name)) continue;
    const bool typed =
        !name.empty() && join(kind_words(name), "") == column_key(node_table.nodes.type.name) &&
        (names_id(name) || column_key(name) == column_key(node_table.nodes.type.name));
    if (typed || names_own_id(name) || shape.index == column) {
      found.push_back({column, Candidate::own_id});
    } else if (names_id(name)) {
      found.push_back({column, Candidate::foreign_id});
    } else if (first && !names_quantity(name) && !names_label(name)) {
      found.push_back({column, Candidate::first});
    }
    first = false;
  }
  return found;
}

/// Removes the candidates that pass the test, unless all do.
template <class Test>
void rule_out(std::vector<Candidate>& candidates, Test test) {
  if (!std::ranges::all_of(candidates, test)) std::erase_if(candidates, test);
}

/// Removes the candidates that their values, or another candidate's name, rule out.
void narrow(const NodeTable& node_table, const TableSource& table,
            std::vector<Candidate>& candidates) {
  std::vector<size_t> columns(candidates.size());
  std::ranges::transform(candidates, columns.begin(), &Candidate::column);
  std::vector<ColumnSample> samples = sample_columns(table, columns);
  for (size_t at = 0; at < samples.size(); ++at) candidates[at].sample = std::move(samples[at]);
  rule_out(candidates, [](const Candidate& one) {
    const ColumnSample& seen = one.sample;
    // A few repeats may be a fault in the real ids, which reading them will name.
    const bool repeats = 3 * seen.distinct.size() <= 2 * seen.values.size();
    return one.kind != Candidate::own_id && (seen.fractions || repeats);
  });
  rule_out(candidates, [&](const Candidate& one) {
    const auto nodes = std::ranges::count_if(one.sample.values, [&](std::string_view id) {
      return node_table.nodes.ids.find(id).has_value();
    });
    return 2 * nodes <= std::ssize(one.sample.values);
  });
  if (std::ranges::any_of(candidates,
                          [](const Candidate& one) { return one.kind >= Candidate::foreign_id; })) {
    rule_out(candidates, [](const Candidate& one) { return one.kind == Candidate::row_number; });
  }
  // A column called "id" is the id, unless it may only number the rows.
  if (std::ranges::any_of(candidates, [](const Candidate& one) {
        return one.kind == Candidate::own_id && !one.sample.counts;
      })) {
    rule_out(candidates, [](const Candidate& one) { return one.kind == Candidate::first; });
  }
}

/// In a table with no header, row numbers may stand before the ids.
void refuse_numbered_rows(const TableSource& table, const Rows& rows) {
  const auto samples = sample_columns(table, std::array<size_t, 2>{0, 1});
  if (!samples[0].counts || samples[1].fractions || !samples[1].is_unique() ||
      samples[1].values.size() < 20)
    return;
  rows.refuse(strf(
      "column 1 numbers the rows, and column 2 could be the ids too; say which are, with {} or {}",
      id_flag(table, rows, 0), id_flag(table, rows, 1)));
}

/// Row numbers are ids only if the features' rows would give the same nodes.
void refuse_other_order(const NodeTable& node_table, const TableSource& table, const Rows& rows,
                        size_t column) {
  const ColumnSample sample = sample_columns(table, {&column, 1})[0];
  for (uint32_t row = 0; sample.counts && row < sample.values.size(); ++row) {
    if (node_table.nodes.ids.find(std::string_view(sample.values[row])) == row) continue;
    rows.refuse(strf(
        "column {} may only number its rows, and {} has the nodes in another order; add a column "
        "of ids, or {} if that is one",
        rows.describe_column(column), node_table.files.features[0].name,
        id_flag(table, rows, column)));
  }
}

/// One number for all tables is seldom meant for one that has a column called "id" elsewhere.
size_t find_wanted(const NodeTable& node_table, const TableSource& table, const Rows& rows,
                   const std::string& wanted) {
  const size_t column = find_columns(rows, {&wanted, 1})[0];
  const auto& names = rows.shape().names;
  const auto own = std::ranges::find_if(names, names_own_id);
  const auto& features = node_table.files.features;
  if (own != names.end() && !names_id(names[column]) && parse_number<size_t>(wanted) &&
      std::ranges::count(node_table.files.id_columns, wanted) > 0 && !features.empty() &&
      !features[0].shares_a_file_with(table)) {
    rows.refuse(
        strf("--id-column {} is column {} here, though it has {}; say which table is meant, as in "
             "--id-column {}",
             wanted, rows.describe_column(column), in_quotes(*own),
             shell_quote(features[0].name + ":" + wanted)));
  }
  return column;
}

/// The columns of a table of features that are the labels, or are named as they are.
std::vector<size_t> find_label_copies(const NodeTable& node_table, const TableSource& table,
                                      const Rows& rows, std::optional<size_t> id) {
  const auto& labels = node_table.files.labels;
  if (!labels || labels->by_position) return {};
  if (labels->shares_a_file_with(table)) return choose_label_columns(node_table, *labels, rows, id);
  if (rows.shape().names.empty() || !table.columns.empty()) return {};
  const auto theirs = labels->open();
  std::set<std::string> keys;
  if (!theirs->shape().names.empty()) {
    for (const size_t column : choose_label_columns(
             node_table, *labels, *theirs, choose_id_column(node_table, *labels, *theirs))) {
      keys.insert(column_key(name_of(*theirs, column)));
    }
  }
  std::vector<size_t> copies;
  for (size_t column = 0; column < rows.shape().width; ++column) {
    const std::string& name = rows.shape().names[column];
    const bool coordinate =
        column_key(name) == "y" && column > 0 && column_key(name_of(rows, column - 1)) == "x";
    if (keys.contains(column_key(name)) || (names_label(name) && !coordinate))
      copies.push_back(column);
  }
  return copies;
}

/// The columns that are named as ids, labels or splits, or that a split is read from.
std::vector<size_t> find_other_roles(const NodeTable& node_table, const TableSource& table,
                                     const Rows& rows) {
  const auto& names = rows.shape().names;
  const bool has_splits = std::ranges::any_of(
      names, [](const std::string& name) { return split_named(name) == graph::Split::train; });
  std::vector<size_t> found;
  for (size_t column = 0; column < names.size(); ++column) {
    const std::string& name = names[column];
    // Alone, "val" may be a value, and "class" anything.
    const bool split = names_split_column(name) &&
                       (has_splits || !is_one_of(column_key(name), "val valid test dev"));
    const bool label = names_label(name) && !is_one_of(plain_key(name), "class target y");
    // What R and Spark call a first column that had no name.
    const bool row_number =
        is_one_of(name, "X X.1 ...1 V1 _c0") && sample_columns(table, {&column, 1})[0].counts;
    if (split || label || row_number || names_id(name) || is_export_column(name))
      found.push_back(column);
  }
  for (const auto& split : node_table.files.splits) {
    if (split && split->shares_a_file_with(table))
      std::ranges::copy(find_columns(rows, split->columns), std::back_inserter(found));
  }
  return found;
}

}  // namespace

std::optional<size_t> choose_id_column(const NodeTable& node_table, const TableSource& table,
                                       const Rows& rows) {
  const TableShape& shape = rows.shape();
  if (const auto& own = node_table.files.table;
      own && own->shares_a_file_with(table) && node_table.settled())
    return node_table.id_column;
  std::string wanted = wanted_id_column(node_table, table);
  const bool features = is_features(node_table, table);
  // A description's `label_file` may call the ids otherwise than its `file` does.
  if (node_table.files.table && !features && !has_named_column(rows, wanted)) wanted.clear();
  if (table.by_position || shape.is_array || (shape.width == 1 && !features)) return std::nullopt;
  if (wanted == no_id_column) {
    const auto shared = [&](const TableSource& other) { return other.shares_a_file_with(table); };
    if (features || std::ranges::any_of(node_table.files.features, shared)) return std::nullopt;
  } else if (!wanted.empty()) {
    return find_wanted(node_table, table, rows, wanted);
  }
  if (shape.names.empty() && shape.width > 2 && features && table.columns.empty())
    refuse_numbered_rows(table, rows);
  std::vector<Candidate> candidates = list_candidates(node_table, table, rows);
  if (candidates.empty() && features) {
    rows.refuse(
        "no column is named as an id; say which has the ids, with --id-column, or --id-column none "
        "if the rows are nodes 0, 1, 2 and so on");
  }
  if (candidates.empty()) return std::nullopt;
  if (candidates.size() > 1) narrow(node_table, table, candidates);
  for (const Candidate& other : candidates) {
    if (other.sample.values == candidates[0].sample.values) continue;
    rows.refuse(strf("the ids could be in column {} or in {}; say which, with {} or {}",
                     rows.describe_column(candidates[0].column), rows.describe_column(other.column),
                     id_flag(table, rows, candidates[0].column),
                     id_flag(table, rows, other.column)));
  }
  const Candidate& best = *std::ranges::max_element(candidates, {}, &Candidate::kind);
  if (best.kind == Candidate::row_number && !features && node_table.features_have_ids() &&
      !node_table.files.features[0].shares_a_file_with(table))
    refuse_other_order(node_table, table, rows, best.column);
  return best.column;
}

std::vector<size_t> choose_label_columns(const NodeTable& node_table, const TableSource& table,
                                         const Rows& rows, std::optional<size_t> id) {
  if (!table.columns.empty()) return find_columns(rows, table.columns);
  std::vector<size_t> others = id ? other_columns(rows, {&*id, 1}) : other_columns(rows, {});
  if (others.size() > 1) {
    std::erase_if(others, [&](size_t column) {
      const std::string name = name_of(rows, column);
      return names_split_column(name) || names_own_id(name);
    });
  }
  if (others.empty()) rows.refuse("it has ids, and no labels");
  const bool whole = table.by_position || rows.shape().is_array ||
                     node_table.files.label_options.kind == LabelKind::multi_label;
  if (others.size() == 1 || whole) return others;
  std::vector<size_t> likely = others;
  std::erase_if(likely, [&](size_t column) { return !names_label(name_of(rows, column)); });
  if (likely.size() == 1) return likely;
  rows.refuse(strf("the labels could be in {}; name one, as in --labels {}:{}",
                   describe_columns(rows, others), table.name, others.back() + 1));
}

std::vector<size_t> choose_feature_columns(const NodeTable& node_table, const TableSource& table,
                                           const Rows& rows, std::optional<size_t> id) {
  std::vector<size_t> taken = find_label_copies(node_table, table, rows, id);
  if (!table.columns.empty()) {
    std::vector<size_t> named = find_columns(rows, table.columns);
    if (const auto both = std::ranges::find_first_of(named, taken); both != named.end()) {
      rows.refuse(strf("column {} is the label, so it cannot be a feature too",
                       rows.describe_column(*both)));
    }
    return named;
  }
  std::ranges::copy(find_other_roles(node_table, table, rows), std::back_inserter(taken));
  if (id) taken.push_back(*id);
  return other_columns(rows, taken);
}

}  // namespace drover::prepare
