// The roles of the columns that are neither ids nor keys.

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/describe/proposal.hpp"
#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {
namespace {

using ColumnRole = ProposedColumn::Role;

bool has_few_values(const ColumnProfile& column) {
  return column.booleans || (column.can_be_key() && column.distinct.count() <= 20);
}

bool is_unix_time(const ColumnProfile& column) {
  return column.numbers && column.values > 0 && column.least >= 1e8 &&
         has_word(column.name, "time timestamp ts date datetime at dt epoch unix created updated");
}

/// A count of steps or seconds orders events as well as a date does.
bool can_be_time(const ColumnProfile& column) {
  return column.values > 0 &&
         (column.dates || is_unix_time(column) ||
          (column.numbers && is_one_of(plain_key(column.name), "time timestamp ts timestep step")));
}

bool is_share(uint64_t count, const ColumnProfile& column, double share) {
  return static_cast<double>(count) >= share * static_cast<double>(column.values);
}

void ask_for_date_format(ProposedColumn& column) {
  const ColumnProfile& profile = *column.profile;
  if (!profile.dates || profile.two_way_date.empty() || profile.shows_date_order) return;
  const std::string& text = profile.two_way_date;
  const auto colons = std::ranges::count(text, ':');
  column.date_format =
      strf("%d{0}%m{0}%Y{1}", text[std::min(text.find_first_of("/.-"), text.size() - 1)],
           colons == 0   ? ""
           : colons == 1 ? " %H:%M"
                         : " %H:%M:%S");
}

void choose_text_kind(ProposedColumn& column) {
  const ColumnProfile& profile = *column.profile;
  const double distinct = profile.distinct.count();
  const bool is_prose =
      has_word(profile.name, "text title memo description comment review body note");
  const bool is_list = has_word(profile.name, "tags genres categories keywords");
  column.kind = "category";
  if (is_share(profile.date_like_values, profile, 0.9)) {
    column = {.profile = &profile, .role = ColumnRole::left_out, .kind = "date"};
    column.doubt =
        "not all of these dates can be read; state their date_format, and `time` if they are that";
  } else if (is_share(profile.numeric_values, profile, 0.9) && distinct > 20) {
    column = {.profile = &profile, .role = ColumnRole::left_out, .kind = "number"};
    column.doubt =
        strf("most values are numbers, but {} is not; mend that", in_quotes(profile.first_word));
  } else if (!is_prose &&
             (is_share(profile.lists, profile, 0.1) || (is_list && profile.with_commas > 0))) {
    column.kind = "categories";
  } else if (profile.with_spaces > 0 &&
             (is_prose || (distinct > 64 && is_share(profile.with_spaces, profile, 0.5)))) {
    column.kind = "text";
  } else if (distinct > 20 && distinct > 0.9 * static_cast<double>(profile.values)) {
    column.role = ColumnRole::left_out;
    column.doubt = "nearly every row has a value of its own, so there is little to learn from";
  } else if (distinct > 20 && is_share(profile.with_commas, profile, 0.5) &&
             !is_share(profile.with_spaces, profile, 0.5)) {
    column.doubt = "if these are numbers with commas, write them with a decimal point";
  }
}

void choose_kind(ProposedColumn& column) {
  const ColumnProfile& profile = *column.profile;
  column.role = ColumnRole::feature;
  if (profile.values == 0) {
    column.role = ColumnRole::left_out;
    column.doubt = "it is empty";
  } else if (profile.vectors) {
    column.kind = "vector";
  } else if (profile.dates || is_unix_time(profile)) {
    column.kind = "date";
    ask_for_date_format(column);
  } else if (profile.booleans || profile.numbers) {
    const bool is_code = profile.integers && !profile.booleans &&
                         has_word(profile.name,
                                  "zip zipcode postcode postal code type kind category "
                                  "status mcc region country state group occupation");
    column.kind = is_code ? "category" : "number";
    if (is_code)
      column.doubt = "its numbers are taken for codes; if they are amounts, say \"number\"";
  } else {
    choose_text_kind(column);
  }
}

void leave_out(ProposedColumn& column, std::string doubt) {
  choose_kind(column);
  column.role = ColumnRole::left_out;
  column.doubt = std::move(doubt);
  column.date_format.clear();
}

/// Rows that link others are events, and have a time. Other tables only describe things.
void choose_time(ProposedTable& table) {
  if (table.with_role(ColumnRole::key).empty()) return;
  std::vector<ProposedColumn*> dates = table.with_role(ColumnRole::open);
  std::erase_if(dates, [](const ProposedColumn* column) { return !can_be_time(*column->profile); });
  const auto rank = [](const ProposedColumn* column) {
    const std::string& name = column->profile->name;
    if (column->profile->gaps > 0 || has_word(name, "birth born dob expiry expires due")) return 0;
    if (has_word(name, "updated modified last end ended closed")) return 1;
    return has_word(name, "time timestamp ts created") ? 3 : 2;
  };
  const auto best = std::ranges::max_element(dates, {}, rank);
  if (best == dates.end() || rank(*best) == 0) {
    for (ProposedColumn* column : dates) {
      choose_kind(*column);
      if (column->profile->gaps > 0) column->doubt = "it has gaps, so it cannot be the rows' time";
    }
    return;
  }
  ProposedColumn& time = **best;
  time.role = ColumnRole::time;
  ask_for_date_format(time);
  if (!table.is_edges && (time.profile->dates || is_unix_time(*time.profile)))
    time.also_kind = "date";
  for (ProposedColumn* other : dates) {
    if (other == &time) continue;
    time.doubt = "is this when each row became known? The table has other dates too";
    leave_out(*other, "if it is filled in after the row's time, it gives the future away");
  }
}

void choose_splits(ProposedTable& table) {
  for (ProposedColumn* column : table.with_role(ColumnRole::open)) {
    const ColumnProfile& profile = *column->profile;
    if (!names_split_column(profile.name) || !has_few_values(profile)) continue;
    const bool usable = split_named(profile.name)
                            ? profile.booleans
                            : !profile.numbers && has_word(profile.name, "split");
    column->role = usable ? ColumnRole::split : ColumnRole::left_out;
  }
}

void make_label(ProposedColumn& column, const ProposedTable& table) {
  const ColumnProfile& profile = *column.profile;
  const bool is_quantity = profile.numbers && !profile.booleans &&
                           (!profile.integers || profile.distinct.count() > 1000 ||
                            has_word(profile.name, "rating stars score"));
  column.role = ColumnRole::label;
  column.kind = is_quantity ? "value" : "";
  if (!has_word(profile.name, "label"))
    column.doubt = "it looks like what is to be predicted; if it is not, make it a feature";
  // A rating is known from the moment that it is given. A fraud is found out later.
  if (table.is_edges && !table.with_role(ColumnRole::time).empty() &&
      has_word(profile.name, "rating stars"))
    column.also_kind = "number";
}

/// Takes the likeliest label of all tables, and leaves the other candidates out.
void choose_labels(Proposal& proposal) {
  int best = 0;
  bool chosen = false;
  for (ProposedTable& table : proposal.tables) {
    for (ProposedColumn* column : table.with_role(ColumnRole::label)) {
      make_label(*column, table);
      chosen = true;
    }
    for (const ProposedColumn* column : table.with_role(ColumnRole::open))
      best = std::max(best, label_likelihood(*column->profile, table.is_edges));
  }
  for (ProposedTable& table : proposal.tables) {
    for (ProposedColumn* column : table.with_role(ColumnRole::open)) {
      const int likelihood = label_likelihood(*column->profile, table.is_edges);
      const bool is_twin =
          std::ranges::any_of(table.with_role(ColumnRole::label), [&](auto* label) {
            return column_key(label->profile->name) == column_key(column->profile->name);
          });
      if (likelihood > 1 && likelihood == best && !std::exchange(chosen, true)) {
        make_label(*column, table);
      } else if (likelihood > 0 || is_twin) {
        leave_out(*column, "it may be a label, or follow from one; if not, it can be a feature");
      }
    }
  }
  if (chosen) return;
  proposal.doubts.emplace_back(
      "no column looks like a label. To predict one, take it out of the features and write labels "
      "= \"COLUMN\"");
  for (ProposedTable& table : proposal.tables) {
    ProposedColumn& last = table.columns.back();
    if (!table.is_edges && last.role == ColumnRole::open && has_few_values(*last.profile))
      leave_out(last,
                "a last column of few values is often the label; if not, it can be a feature");
  }
}

void choose_weight(ProposedTable& table) {
  for (ProposedColumn* column : table.with_role(ColumnRole::open)) {
    const ColumnProfile& profile = *column->profile;
    if (!table.is_edges || !is_one_of(plain_key(profile.name), "weight w edgeweight") ||
        !profile.numbers || profile.gaps > 0 || profile.least < 0)
      continue;
    column->role = ColumnRole::weight;
    column->also_kind = "number";
    return;
  }
}

}  // namespace

int label_likelihood(const ColumnProfile& column, bool of_edges) {
  if (column.values == 0 || column.dates || column.vectors) return 0;
  const bool discrete = column.booleans || column.distinct.count() <= 1000;
  if (names_label(column.name) && (column.numbers || discrete))
    return plain_key(column.name) == "y" && !column.can_be_key() ? 1 : 4;
  if (has_word(column.name,
               "fraud fraudulent laundering illicit churn churned default defaulted "
               "spam bot click clicked converted conversion outcome truth chargeback "
               "anomaly malicious survived") &&
      has_few_values(column))
    return 3;
  if (of_edges && column.numbers && has_word(column.name, "rating stars score sign")) return 2;
  if (has_word(column.name, "fraud churn target class outcome truth prediction predicted"))
    return 1;
  return column.booleans && has_word(column.name, "is has was will did flag flagged") ? 1 : 0;
}

void propose_roles(Proposal& proposal) {
  for (ProposedTable& table : proposal.tables) {
    choose_splits(table);
    choose_time(table);
  }
  choose_labels(proposal);
  for (ProposedTable& table : proposal.tables) {
    choose_weight(table);
    for (ProposedColumn* column : table.with_role(ColumnRole::open)) choose_kind(*column);
  }
}

}  // namespace drover::prepare
