#include "dist-runtime/prepare/ingest/edge_columns.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {
namespace {

using Names = std::vector<std::string>;

/// The names that say which end a column is. Each may have "id" or "node" after it.
constexpr auto end_names = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"source src srcn srcv", "target dst dstn dstv dest destination tgt"},
     {"from", "to"},
     {"start", "end"},
     {"head h", "tail t"},
     {"subject", "object"},
     {"outv", "inv"},
     {"node1 id1", "node2 id2"}});

std::string without_id(std::string_view name) {
  std::string key = plain_key(name);
  for (const std::string_view suffix : {"id", "idx", "index", "node", "vertex"}) {
    if (key.size() > suffix.size() && key.ends_with(suffix)) key.resize(key.size() - suffix.size());
  }
  return key;
}

bool names_relation(std::string_view name) {
  return is_one_of(without_id(name),
                   "relation rel relationship predicate edgetype etype reltype relationtype "
                   "relationname") ||
         (is_export_column(name) && is_one_of(plain_key(name), "type label"));
}

template <class Test>
std::vector<size_t> columns_where(const Names& names, Test test) {
  std::vector<size_t> found;
  for (size_t column = 0; column < names.size(); ++column) {
    if (test(names[column])) found.push_back(column);
  }
  return found;
}

/// The header, or else the last comment if that has a word for each column, as SNAP's files do.
Names header_of(const TableShape& shape) {
  if (!shape.names.empty() || shape.comments.empty()) return shape.names;
  std::string line = shape.comments.back();
  std::ranges::replace_if(line, [](char c) { return c == ',' || c == ';' || c == '|'; }, ' ');
  const auto pieces = words(line);
  const auto telling = std::ranges::count_if(
      pieces, [](std::string_view name) { return names_id(name) || names_kind(name); });
  return pieces.size() == shape.width && telling >= 2 ? Names(pieces.begin(), pieces.end())
                                                      : Names();
}

bool is_called_after(const std::string& name, const std::string& type) {
  return column_key(name) == column_key(type) ||
         (names_id(name) && join(kind_words(name), "") == column_key(type));
}

/// Whether two columns' names put the target first, as "to_user" and "from_user" do.
bool are_backwards(const std::string& first, const std::string& second,
                   const graph::EdgeType& type) {
  const auto has = [](const std::string& name, std::string_view list) {
    return std::ranges::any_of(name_words(name),
                               [&](const std::string& word) { return is_one_of(word, list); });
  };
  if (type.source != type.target &&
      (is_called_after(first, type.target) || is_called_after(second, type.source)))
    return true;
  return has(first, "to dst dest destination target tgt receiver recipient callee payee") &&
         has(second, "from src source origin sender caller payer");
}

/// The columns that are called after the two node types.
std::optional<EdgeColumns> by_node_types(const Names& names, const graph::EdgeType& type) {
  const auto called = [&](const std::string& wanted) {
    return columns_where(names,
                         [&](const std::string& name) { return is_called_after(name, wanted); });
  };
  const auto sources = called(type.source);
  const auto targets = called(type.target);
  if (sources.size() != 1 || targets.size() != 1 || sources == targets) return std::nullopt;
  return EdgeColumns{.source = sources[0], .target = targets[0]};
}

/// Every pair of columns that a convention calls source and target.
std::vector<EdgeColumns> by_convention(const Names& names) {
  std::vector<EdgeColumns> pairs;
  for (const auto& [first, second] : end_names) {
    const auto called = [&](std::string_view list) {
      return columns_where(names, [&](const std::string& name) {
        // Beside other columns, these are as likely to be times.
        if (names.size() > 3 && is_one_of(lowercase(name), "start end h t")) return false;
        return is_one_of(without_id(name), list);
      });
    };
    for (const size_t source : called(first)) {
      for (const size_t target : called(second)) {
        const bool triple =
            is_one_of(without_id(names[source]), "head h subject") && target == source + 2;
        pairs.push_back({.source = source,
                         .target = target,
                         .relation = triple ? std::optional(source + 1) : std::nullopt});
      }
    }
  }
  // Of "src", "dst" and "target", the last is a label.
  if (pairs.size() > 1) {
    std::erase_if(pairs, [&](const EdgeColumns& pair) {
      return plain_key(names[pair.target]) == "target" && plain_key(names[pair.source]) != "source";
    });
  }
  return pairs;
}

[[noreturn]] void refuse_doubt(const Rows& rows, std::string_view doubt,
                               std::span<const size_t> likely) {
  const auto argument = [&](size_t at) { return column_argument(rows, likely[at]); };
  rows.refuse(
      strf("{}; name the edges' ends, as in --columns {},{}{}", doubt, argument(0), argument(1),
           likely.size() < 3
               ? ""
               : strf(" or --columns {},{},{} for head, relation and tail, or --columns {},{}",
                      argument(0), argument(1), argument(2), argument(1), argument(2))));
}

std::vector<size_t> first_columns(size_t count) {
  std::vector<size_t> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

/// The two columns that are left once those that are named as something else are set aside.
EdgeColumns by_elimination(const EdgeFiles& files, const Rows& rows, const Names& names) {
  std::vector<size_t> left = first_columns(names.size() - rows.shape().folder_columns);
  const auto set_aside = [&](auto is_other) {
    if (left.size() > 2)
      std::erase_if(left, [&](size_t column) { return is_other(names[column]); });
  };
  const auto describes = [](const std::string& name) {
    return (names_label(name) && plain_key(name) != "target") ||
           is_one_of(plain_key(name), "type kind category name title text note comment split");
  };
  set_aside(names_row_number);
  set_aside(names_relation);
  set_aside(names_quantity);
  set_aside(names_split_column);
  while (left.size() > 2 && describes(names[left.back()])) left.pop_back();
  set_aside([](const std::string& name) {
    return is_one_of(plain_key(name), "id key edge edgeid eid linkid");
  });
  if (left.size() != 2) {
    refuse_doubt(rows,
                 strf("its header does not say which of {} are an edge's ends", listed(names, 12)),
                 left.size() > 2 ? left : first_columns(names.size()));
  }
  const std::string& first = names[left[0]];
  const std::string& second = names[left[1]];
  const bool own_id = names_own_id(first) || names_row_number(first);
  const bool of_nodes =
      is_one_of(plain_key(first), "edgeid eid linkid") || names_quantity(first) ||
      names_quantity(second) || (describes(second) && plain_key(first) != "x") ||
      (own_id && (names_label(second) || !(names_id(second) || kind_words(second).empty())));
  const auto samples = sample_columns(files.table, left);
  if (of_nodes || samples[0].fractions || samples[1].fractions) {
    refuse_doubt(rows,
                 strf("{} and {} do not look like two nodes, so this may be a table for --features "
                      "or --labels",
                      in_quotes(first), in_quotes(second)),
                 left);
  }
  if (are_backwards(first, second, files.types[0])) std::swap(left[0], left[1]);
  return {.source = left[0], .target = left[1]};
}

/// Whether three columns of numbers can only be two ends and a weight or a time.
bool ends_come_first(const ColumnSample& first, const ColumnSample& second,
                     const ColumnSample& third) {
  const size_t usual = second.shared_with(first);
  if (2 * second.distinct.size() < std::min(first.distinct.size(), third.distinct.size()))
    return false;
  if (third.distinct.size() > second.distinct.size() && third.shared_with(first) > usual)
    return false;
  // An index, though it was shuffled or starts again, before what could be nodes and not times.
  const bool index = first.is_unique() || 10 * first.steps >= 8 * first.values.size();
  if (index && first.values.size() >= 8 && 2 * third.distinct.size() >= second.distinct.size() &&
      third.most < 1e8)
    return false;
  if (!first.is_unique() || third.distinct.size() == 1) return true;
  // The first may be the edge's own number.
  if (first.counts) return second.is_unique() && usual > 0 && third.shared_with(second) == 0;
  return third.shared_with(second) <= usual;
}

/// Whether the first three columns are head, relation and tail; none if that is in doubt.
std::optional<bool> are_triples(std::span<const ColumnSample> samples) {
  const ColumnSample& first = samples[0];
  const ColumnSample& second = samples[1];
  const ColumnSample& third = samples[2];
  const bool alike = first.numbers == second.numbers;
  if (third.fractions || third.values.empty())
    return alike || !first.counts ? std::optional(false) : std::nullopt;
  if (third.numbers != first.numbers) return alike ? std::optional(false) : std::nullopt;
  if (!alike)
    return first.numbers || third.shared_with(first) > 0 ? std::optional(true) : std::nullopt;
  if (first.numbers)
    return ends_come_first(first, second, third) ? std::optional(false) : std::nullopt;
  const bool middle_has_nodes = second.shared_with(first) + second.shared_with(third) > 0;
  if (middle_has_nodes != (third.shared_with(first) > 0) &&
      (!middle_has_nodes || second.shared_with(third) == 0))
    return !middle_has_nodes;
  const bool few =
      2 * second.distinct.size() <= std::min(first.distinct.size(), third.distinct.size());
  return few ? std::optional(true) : std::nullopt;
}

EdgeColumns by_position(const EdgeFiles& files, const Rows& rows) {
  const size_t width = rows.shape().width - rows.shape().folder_columns;
  const std::vector<size_t> columns = first_columns(std::min<size_t>(width, 3));
  const auto samples = sample_columns(files.table, columns);
  if (samples[0].values.size() == 2 && width > 3 && samples[2].numbers) {
    rows.refuse(
        "it has two long rows, as an edge_index does; save its transpose, or say --columns 1,2 if "
        "each row is an edge");
  }
  const bool square = width > 2 && samples[0].values.size() == width &&
                      std::ranges::all_of(samples[0].values, [](std::string_view value) {
                        return boolean_in(value).has_value();
                      });
  const bool one_hot = samples[0].values.size() > 8 && samples[0].numbers && samples[1].numbers &&
                       std::max(samples[0].most, samples[1].most) <= 1;
  if (width > 4 || square || one_hot || samples[0].fractions || samples[1].fractions) {
    refuse_doubt(rows,
                 "its rows look more like features, or like an adjacency matrix, than like edges",
                 std::span(columns).first(2));
  }
  if (width == 2) return {};
  const auto triples = are_triples(samples);
  if (!triples)
    refuse_doubt(rows,
                 "it has no header, and its values do not show which columns are an edge's ends",
                 columns);
  return *triples ? EdgeColumns{.source = 0, .target = 2, .relation = 1} : EdgeColumns();
}

EdgeColumns find_ends(const EdgeFiles& files, const Rows& rows, const Names& names) {
  if (names.empty() || names[0] == "0" || names[0] == "1") return by_position(files, rows);
  if (const auto typed = by_node_types(names, files.types[0])) return *typed;
  const std::vector<EdgeColumns> pairs = by_convention(names);
  if (pairs.size() > 1) {
    refuse_doubt(rows, strf("of {}, more than one pair could be an edge's ends", listed(names, 12)),
                 std::array{pairs[0].source, pairs[0].target});
  }
  return pairs.empty() ? by_elimination(files, rows, names) : pairs[0];
}

/// Files of link prediction's splits often have negative examples, marked by a label of 0.
void refuse_negatives(const EdgeFiles& files, const Rows& rows, const EdgeColumns& columns) {
  for (const size_t column : columns_where(rows.shape().names, names_label)) {
    if (column == columns.source || column == columns.target || column == columns.relation)
      continue;
    const auto values = sample_columns(files.table, {&column, 1})[0].distinct;
    if (values.size() > 2 || std::ranges::none_of(values, [](std::string_view value) {
          return boolean_in(value) == false || number_in(value) == -1;
        }))
      continue;
    rows.refuse(
        strf("column {} seems to mark pairs that are not edges; remove those rows, since Drover "
             "draws its own negatives, or say --columns {},{} if every row is an edge",
             rows.describe_column(column), column_argument(rows, columns.source),
             column_argument(rows, columns.target)));
  }
}

std::vector<size_t> find_split_columns(const Names& names) {
  const auto named = columns_where(names, [](const std::string& name) {
    return is_one_of(column_key(name), "split datasplit splitname");
  });
  if (!named.empty()) return {named[0]};
  const auto masks =
      columns_where(names, [](const std::string& name) { return split_named(name).has_value(); });
  // Alone, "val" may be a value.
  return masks.size() > 1 ? masks : std::vector<size_t>();
}

/// From columns such as "source_type" and "target_type".
std::optional<TwoKinds> kinds_in_rows(const TableSource& table, const Names& names) {
  const auto columns = columns_where(names, [](const std::string& name) {
    const Names said = name_words(name);
    return said.size() > 1 &&
           is_one_of(said.front(), "source src from start head target dst to end tail") &&
           is_one_of(said.back(), "type kind label labels");
  });
  if (columns.size() != 2) return std::nullopt;
  const auto samples = sample_columns(table, columns);
  if (samples[0].values == samples[1].values || samples[0].values.empty() ||
      samples[1].values.empty())
    return std::nullopt;
  const bool two = samples[0].distinct.size() == 1 && samples[1].distinct.size() == 1;
  return TwoKinds{.evidence = strf("the columns {} and {} give kinds of node{}",
                                   in_quotes(names[columns[0]]), in_quotes(names[columns[1]]),
                                   two ? "" : " (a TOML description takes a file for each pair)"),
                  .source = two ? samples[0].values[0] : "SOURCE",
                  .target = two ? samples[1].values[0] : "TARGET"};
}

EdgeColumns choose_ends(const EdgeFiles& files, const Rows& rows) {
  const TableSource& table = files.table;
  const TableShape& shape = rows.shape();
  if (!table.columns.empty()) {
    const auto chosen = find_columns(rows, table.columns);
    if (chosen.size() != 2 && chosen.size() != 3) {
      fail("--columns takes SOURCE,TARGET or HEAD,RELATION,TAIL");
    }
    return {.source = chosen.front(),
            .target = chosen.back(),
            .relation = chosen.size() == 3 ? std::optional(chosen[1]) : std::nullopt};
  }
  if (shape.ragged) {
    rows.refuse(
        "its rows have many lengths, as those of an adjacency list or a METIS graph do, and Drover "
        "reads neither; write a row for each edge");
  }
  if (shape.width - shape.folder_columns < 2) rows.refuse("it has one column, and edges need two");
  if (table.by_position) {
    if (shape.width > 2) rows.refuse(strf("it has {} columns, and should have 2", shape.width));
    return {};
  }
  const Names names = header_of(shape);
  EdgeColumns columns = find_ends(files, rows, names);
  for (const size_t column : columns_where(names, names_relation)) {
    if (!columns.relation && column != columns.source && column != columns.target)
      columns.relation = column;
  }
  if (files.types[0].name != "edge") columns.relation.reset();
  return columns;
}

}  // namespace

EdgeColumns choose_edge_columns(const EdgeFiles& files, const Rows& rows) {
  EdgeColumns columns = choose_ends(files, rows);
  if (!files.split && files.shard_splits.empty() && !files.ignores_splits)
    columns.splits = find_split_columns(rows.shape().names);
  if (files.table.columns.empty() && files.roles.labels.empty() &&
      (files.split || !files.shard_splits.empty() || !columns.splits.empty()))
    refuse_negatives(files, rows, columns);
  return columns;
}

std::optional<graph::Split> split_in(const Rows& rows, const EdgeColumns& columns) {
  std::optional<graph::Split> split;
  for (const size_t column : columns.splits) {
    const Cell cell = rows.cell(column);
    if (is_missing(cell)) continue;
    const auto mask = split_named(rows.shape().names[column]);
    const auto named = mask ? std::nullopt : split_named(text_of(cell));
    if (mask ? !boolean_in(cell) : !named) {
      rows.refuse(strf("column {} has {}, and not {}; --split none takes all edges for training",
                       rows.describe_column(column), in_quotes(text_of(cell)),
                       mask ? "0 or 1" : "train, valid or test"));
    }
    if (mask && boolean_in(cell) == true) split = std::max(split, mask);
    if (named) split = named;
  }
  return split;
}

std::optional<TwoKinds> find_two_kinds(const TableSource& table, const Rows& rows,
                                       const EdgeColumns& columns) {
  if (auto kinds = kinds_in_rows(table, rows.shape().names)) return kinds;
  if (const Names names = header_of(rows.shape()); !names.empty()) {
    const bool initials = names[columns.source] == "u" && names[columns.target] == "i";
    const Names sources = kind_words(initials ? "user" : names[columns.source]);
    const Names targets = kind_words(initials ? "item" : names[columns.target]);
    if (!sources.empty() && !targets.empty() &&
        std::ranges::find_first_of(sources, targets) == sources.end()) {
      return TwoKinds{
          .evidence = strf("the columns {} and {} seem to be two kinds of node",
                           in_quotes(names[columns.source]), in_quotes(names[columns.target])),
          .source = join(sources, "_"),
          .target = join(targets, "_")};
    }
  }
  if (rows.shape().movielens)
    return TwoKinds{.evidence = "it is laid out as MovieLens's users and movies are",
                    .source = "user",
                    .target = "movie"};
  for (const std::string& comment : rows.shape().comments) {
    const Names said = name_words(comment);
    if (std::ranges::none_of(
            said, [](const std::string& word) { return is_one_of(word, "bip bipartite"); }))
      continue;
    return TwoKinds{.evidence = strf("the comment {} says that there are two kinds of node",
                                     in_quotes(comment)),
                    .source = "left",
                    .target = "right"};
  }
  return std::nullopt;
}

}  // namespace drover::prepare
