#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/ingest/columns.hpp"
#include "dist-runtime/ingest/readers.hpp"

namespace drover {
namespace {

constexpr uint32_t max_classes = 1 << 20;

/// Collects classes as they are written. Only when all are known is it clear whether they are
/// numbers or names.
class Classes {
 public:
  explicit Classes(Roll& roll) : roll_(roll), of_node_(roll.nodes.classes) {}

  void take(const Rows& rows, size_t column, uint32_t node) {
    if (node >= of_node_.size()) of_node_.resize(roll_.nodes.ids.size(), -1);
    const Cell label = rows.cell(column);
    if (!std::holds_alternative<std::string_view>(label) && is_missing(label)) return;
    auto number = written_.find(label);
    if (!number) {
      if (written_.size() == max_classes) {
        rows.refuse(
            strf("there are more than {} classes; --label-kind value takes the labels for "
                 "quantities",
                 format_count(max_classes)));
      }
      number = written_.add(label);
      first_seen_.push_back(rows.where());
    }
    const int32_t earlier = std::exchange(of_node_[node], static_cast<int32_t>(*number));
    if (earlier >= 0 && earlier != of_node_[node]) {
      rows.refuse(
          strf("node {} has the label {} already; for several labels a node, give a column "
               "of 0 and 1 for each, and --label-kind multi-label",
               in_quotes(text_of(roll_.nodes.ids.id(node))), quoted(earlier)));
    }
  }

  LabelSet finish() {
    LabelSet set{.name = "label"};
    const std::vector<int32_t> class_of = are_names() ? by_name(set) : by_number(set);
    for (int32_t& label : of_node_) label = label < 0 ? -1 : class_of[label];
    return set;
  }

 private:
  std::string quoted(uint32_t label) const { return in_quotes(text_of(written_.id(label))); }

  [[noreturn]] void refuse(uint32_t label, std::string_view fault) const {
    fail("{}: the label {} {}", first_seen_[label], quoted(label), fault);
  }

  bool are_names() const {
    if (roll_.files.label_kind == LabelKind::name) return true;
    std::vector<uint32_t> numbers;
    std::vector<uint32_t> names;
    for (uint32_t label = 0; label < written_.size(); ++label) {
      if (is_missing(written_.id(label))) continue;
      (number_in(written_.id(label)) ? numbers : names).push_back(label);
    }
    if (!numbers.empty() && !names.empty()) {
      const bool odd_name = names.size() <= numbers.size();
      refuse(odd_name ? names[0] : numbers[0],
             strf("is a {}, and others are not; --label-kind name takes them all for names",
                  odd_name ? "name" : "number"));
    }
    return !names.empty();
  }

  std::vector<int32_t> by_name(LabelSet& set) const {
    std::vector<std::pair<std::string, uint32_t>> sorted;
    for (uint32_t label = 0; label < written_.size(); ++label) {
      sorted.emplace_back(text_of(written_.id(label)), label);
      if (is_spreadsheet_error(sorted.back().first)) refuse(label, "is a spreadsheet's error");
      if (!is_missing(written_.id(label))) continue;
      roll_.workspace.warn(
          strf("{}: the label {} is taken for the name of a class; a node with no "
               "label has an empty field",
               first_seen_[label], quoted(label)));
    }
    std::ranges::sort(sorted);
    std::vector<int32_t> class_of(sorted.size());
    std::map<std::string, uint32_t> by_lowercase;
    bool warned = false;
    for (auto& [name, label] : sorted) {
      const auto [twin, fresh] = by_lowercase.try_emplace(lowercase(name), label);
      if (!fresh && !std::exchange(warned, true)) {
        roll_.workspace.warn(
            strf("{}: the labels {} and {} differ only in case, and are two classes",
                 first_seen_[std::max(label, twin->second)], quoted(twin->second), quoted(label)));
      }
      class_of[label] = static_cast<int32_t>(set.classes++);
      set.class_names.push_back(std::move(name));
    }
    return class_of;
  }

  std::vector<int32_t> by_number(LabelSet& set) const {
    // A small graph may well lack some classes, but not thousands of them.
    const int64_t limit = std::clamp<uint32_t>(roll_.nodes.ids.size(), 1000, max_classes);
    std::vector<int32_t> class_of;
    for (uint32_t label = 0; label < written_.size(); ++label) {
      const Cell cell = written_.id(label);
      const auto number = is_missing(cell) ? -1 : whole_number_in(cell);
      if (!number) refuse(label, "is not a whole number; --label-kind value takes quantities");
      if (*number < -1 || *number >= limit) {
        refuse(label, strf("is out of range: classes are numbered from 0, up to {} for this graph, "
                           "and -1 or nan is no label; --label-kind name takes other numbers",
                           limit - 1));
      }
      if (*number == -1 && !is_missing(cell)) {
        roll_.workspace.note(
            "labels",
            strf("{}: -1 is no label; --label-kind name makes it a class", first_seen_[label]));
      }
      class_of.push_back(static_cast<int32_t>(*number));
    }
    const auto largest = std::ranges::max_element(class_of);
    set.classes = largest == class_of.end() ? 0 : *largest + 1;
    std::vector<bool> used(set.classes + 1);
    for (const int32_t number : class_of) used[number + 1] = true;
    if (const auto unused = std::count(used.begin() + 1, used.end(), false); unused > 0) {
      roll_.workspace.warn(
          strf("{}: the label {} makes {} classes, and no node has {} of them; "
               "--label-kind name counts only those in use",
               first_seen_[largest - class_of.begin()], *largest, set.classes, unused));
    }
    return class_of;
  }

  Roll& roll_;
  std::vector<int32_t>& of_node_;
  IdTable written_;
  std::vector<std::string> first_seen_;
};

void take_values(Roll& roll, const Rows& rows, std::span<const size_t> columns, bool binary,
                 uint32_t node) {
  std::vector<float>& values = roll.nodes.values;
  if (node * columns.size() >= values.size()) {
    const uint64_t size = roll.nodes.ids.size() * columns.size();
    roll.check_room((size - values.size()) * sizeof(float));
    values.resize(size, NAN);
  }
  for (size_t at = 0; at < columns.size(); ++at) {
    const Cell cell = rows.cell(columns[at]);
    if (is_missing(cell)) continue;
    const auto value = static_cast<float>(number_in(cell).value_or(NAN));
    if (binary ? value != 0 && value != 1 : !std::isfinite(value)) {
      rows.refuse(strf("the label {} in column {} is not {}", in_quotes(text_of(cell)),
                       rows.describe_column(columns[at]),
                       binary ? "0 or 1; --label-kind value takes quantities" : "a finite number"));
    }
    const float earlier = std::exchange(values[node * columns.size() + at], value);
    if (!std::isnan(earlier) && earlier != value) rows.refuse("this node has other labels already");
  }
}

}  // namespace

bool has_labels_by_position(const Roll& roll) {
  if (!roll.files.labels) return false;
  if (roll.files.labels->by_position) return true;
  const auto rows = roll.files.labels->open();
  return rows->shape().is_array || rows->shape().width == 1;
}

size_t find_id_column(const Roll& roll, const Source& table, const Rows& rows) {
  return choose_id_column(table, rows, roll.files.id_column,
                          [&](const Cell& id) { return roll.nodes.ids.find(id).has_value(); });
}

void read_labels(Roll& roll) {
  if (!roll.files.labels) return;
  const Source& table = *roll.files.labels;
  const auto rows = table.open();
  if (rows->shape().width == 0) rows->refuse("the file has no rows");
  std::optional<size_t> id;
  if (has_labels_by_position(roll)) {
    roll.settle({.count = count_rows(table), .origin = table.name});
  } else {
    id = find_id_column(roll, table, *rows);
  }
  LabelKind kind = roll.files.label_kind;
  const std::vector<size_t> columns = choose_label_columns(table, *rows, id, kind);
  if (columns.size() > 1 && kind != LabelKind::value) kind = LabelKind::multi_label;
  const bool are_classes = kind == LabelKind::automatic || kind == LabelKind::name;

  Classes classes(roll);
  const uint32_t known = roll.nodes.ids.size();
  std::string first_stranger;
  for (uint64_t row = 0; rows->next(); ++row) {
    const uint32_t node = id ? roll.node(*rows, *id) : roll.node_at(table, *rows, row);
    if (node == known && first_stranger.empty()) first_stranger = rows->where();
    if (are_classes) {
      classes.take(*rows, columns[0], node);
    } else {
      take_values(roll, *rows, columns, kind == LabelKind::multi_label, node);
    }
  }
  if (roll.nodes.ids.size() > known) {
    roll.workspace.warn(strf(
        "{}: node {} has a label and is in no edge; {} such are kept, isolated", first_stranger,
        in_quotes(text_of(roll.nodes.ids.id(known))), format_count(roll.nodes.ids.size() - known)));
  }

  const LabelSet set = are_classes
                           ? classes.finish()
                           : LabelSet{.name = "label",
                                      .kind = label_kind_names.at(static_cast<size_t>(kind)),
                                      .classes = columns.size()};
  if (set.classes == 0 || (!are_classes && roll.nodes.values.empty())) {
    roll.nodes.classes.clear();
    return roll.workspace.warn(strf("{} gives no node a label", table.name));
  }
  roll.nodes.type.labels = {set};
  roll.workspace.note(
      "labels", strf("{}{}: {}", roll.prefix(), table.name,
                     id ? strf("ids in column {}, and labels in {}", rows->describe_column(*id),
                               describe_columns(*rows, columns))
                        : "a row for each node, in order"));
}

}  // namespace drover
