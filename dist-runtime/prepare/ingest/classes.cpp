#include "dist-runtime/prepare/ingest/classes.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

constexpr uint32_t max_classes = 1 << 20;

/// A name is held in a table, in the manifest and its copy, and in their JSON.
uint64_t bytes_for_name(size_t length) {
  return 176 + (length < 16 ? 4 : 8) * length;
}

}  // namespace

int32_t Classes::take(const Rows& rows) {
  const Cell label = rows.cell(column_);
  if ((!std::holds_alternative<std::string_view>(label) && is_missing(label)) ||
      options_.means_none(label))
    return -1;
  auto number = written_.find(label);
  if (!number) {
    if (written_.size() == max_classes) {
      rows.refuse(
          strf("there are more than {} classes; --label-kind value takes the labels for quantities",
               format_count(max_classes)));
    }
    number = written_.add(label);
    reserve_(bytes_for_name(text_of(label).size()), written_.size());
  }
  return static_cast<int32_t>(*number);
}

graph::LabelSet Classes::finish(uint64_t rows) {
  graph::LabelSet set{.name = "label"};
  class_of_ = are_names() ? by_name(set) : by_number(set, rows);
  return set;
}

std::string describe_classes(const graph::LabelSet& set, std::span<const uint32_t> counts,
                             std::string_view noun) {
  constexpr size_t most = 200;
  std::vector<std::string> items;
  for (size_t label = 0; label < std::min(counts.size(), most); ++label) {
    items.push_back(
        strf("{}: {}",
             set.class_names.empty() ? std::to_string(label) : in_quotes(set.class_names[label]),
             format_count(counts[label])));
  }
  if (counts.size() > most) {
    const auto [least, greatest] = std::ranges::minmax(counts.subspan(most));
    items.push_back(strf("and {} more, of {} to {}", format_count(counts.size() - most),
                         format_count(least), counted(greatest, noun)));
  }
  return join(items, "; ");
}

std::string Classes::quoted(uint32_t label) const {
  return in_quotes(text_of(written_.id(label)));
}

std::string Classes::first_place(uint32_t label) const {
  const auto rows = table_.open();
  while (rows->next() && written_.find(rows->cell(column_)) != label) {
  }
  return rows->where();
}

void Classes::refuse(uint32_t label, std::string_view fault) const {
  fail("{}: the label {} {}", first_place(label), quoted(label), fault);
}

bool Classes::are_names() const {
  if (options_.kind == LabelKind::name) return true;
  std::vector<uint32_t> numbers;
  std::vector<uint32_t> names;
  std::optional<uint32_t> gap;
  for (uint32_t label = 0; label < written_.size(); ++label) {
    if (is_missing(written_.id(label))) {
      gap = gap.value_or(label);
    } else {
      (number_in(written_.id(label)) ? numbers : names).push_back(label);
    }
  }
  const auto refuse_odd = [&](uint32_t label, std::string_view fault) {
    refuse(label, strf("{}; if it stands for no label, add --missing-label {}, and if it is a "
                       "class, --label-kind name",
                       fault, printable(shell_quote(text_of(written_.id(label))))));
  };
  if (!numbers.empty() && !names.empty()) {
    const bool odd_name = names.size() <= numbers.size();
    refuse_odd(odd_name ? names[0] : numbers[0],
               strf("is a {}, and others are not", odd_name ? "name" : "number"));
  }
  if (!names.empty() && gap) refuse_odd(*gap, "may be a name or a gap");
  const auto is_sign = [&](uint32_t label) {
    return std::abs(number_in(written_.id(label)).value_or(0)) == 1;
  };
  if (numbers.size() == 2 && std::ranges::all_of(numbers, is_sign)) {
    for (const uint32_t label : numbers) {
      if (whole_number_in(written_.id(label)) == -1)
        refuse_odd(label, "would leave only one class");
    }
  }
  return !names.empty();
}

std::vector<int32_t> Classes::by_name(graph::LabelSet& set) const {
  std::vector<uint32_t> sorted(written_.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted, {}, [&](uint32_t label) { return text_of(written_.id(label)); });
  std::vector<int32_t> class_of(sorted.size());
  set.class_names.reserve(sorted.size());
  for (const uint32_t label : sorted) {
    const std::string& name = set.class_names.emplace_back(text_of(written_.id(label)));
    if (is_spreadsheet_error(name)) refuse(label, "is a spreadsheet's error");
    if (!is_utf8(name)) refuse(label, "is not UTF-8; save the file as UTF-8");
    class_of[label] = static_cast<int32_t>(set.classes++);
  }
  warn_of_similar_names(std::move(sorted));
  return class_of;
}

void Classes::warn_of_similar_names(std::vector<uint32_t> labels) const {
  const auto lower = [&](uint32_t label) { return lowercase(text_of(written_.id(label))); };
  std::ranges::stable_sort(labels, {}, lower);
  const auto twin = std::ranges::adjacent_find(labels, {}, lower);
  if (twin == labels.end()) return;
  workspace_.warn(strf("{}: the labels {} and {} differ only in case, and are two classes",
                       first_place(std::max(twin[0], twin[1])), quoted(twin[0]), quoted(twin[1])));
}

std::vector<int32_t> Classes::by_number(graph::LabelSet& set, uint64_t rows) const {
  // A small graph may well lack some classes, but not thousands of them.
  const auto limit = static_cast<int64_t>(std::clamp<uint64_t>(rows, 1000, max_classes));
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
    if (const std::string text = text_of(cell);
        text.starts_with('0') && *number > 0 && written_.find(*number))
      refuse(label, strf("may be another class than {}; write them alike, or add --label-kind name",
                         *number));
    if (*number == -1 && !is_missing(cell)) {
      workspace_.note("labels", strf("{}: -1 is no label; --label-kind name makes it a class",
                                     first_place(label)));
    }
    class_of.push_back(static_cast<int32_t>(*number));
  }
  std::vector<int32_t> used = class_of;
  std::erase(used, -1);
  std::ranges::sort(used);
  used.erase(std::ranges::unique(used).begin(), used.end());
  if (used.empty()) return class_of;
  if (used[0] > 0 && !table_.by_position) {
    // Numbers that do not start from 0 are names, so that there is no class 0.
    set.classes = used.size();
    for (const int32_t number : used) set.class_names.push_back(std::to_string(number));
    for (int32_t& number : class_of) {
      if (number >= 0)
        number = static_cast<int32_t>(std::ranges::lower_bound(used, number) - used.begin());
    }
    return class_of;
  }
  set.classes = used.back() + 1;
  if (used.size() < set.classes) {
    const auto largest =
        static_cast<uint32_t>(std::ranges::max_element(class_of) - class_of.begin());
    workspace_.warn(
        strf("{}: the label {} makes {} classes, and no node has {} of them; --label-kind name "
             "counts only those in use",
             first_place(largest), used.back(), set.classes, set.classes - used.size()));
  }
  return class_of;
}

}  // namespace drover::prepare
