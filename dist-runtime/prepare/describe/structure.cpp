// Which tables are nodes and which are edges, and which columns link them.

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/describe/proposal.hpp"
#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {
namespace {

using Role = ProposedColumn::Role;

constexpr std::string_view source_words =
    "source src from head subject sender payer caller origin orig";
constexpr std::string_view target_words =
    "target dst dest destination tgt to tail object receiver recipient payee callee";

/// The words of the file's name, or for shards in a folder those of the folder's.
std::string table_name(const std::string& pattern) {
  for (fs::path path = fs::absolute(pattern).lexically_normal(); path.has_relative_path();
       path = path.parent_path()) {
    const std::string file = path.filename();
    std::vector<std::string> found = name_words(file.substr(0, file.find('.')));
    std::erase_if(found, [](const std::string& word) { return is_one_of(word, "part shard"); });
    if (!found.empty() && is_utf8(file)) return join(found, "_");
  }
  return "table";
}

std::string singular(std::string name) {
  if (name.ends_with("ies") && !name.ends_with("movies") && !name.ends_with("series"))
    return name.substr(0, name.size() - 3) + "y";
  if (name.ends_with("sses") || name.ends_with("xes") || name.ends_with("ches"))
    return name.substr(0, name.size() - 2);
  if (name.size() > 2 && name.ends_with('s') && !name.ends_with("ss") && !name.ends_with("us"))
    name.pop_back();
  return name;
}

/// "user" for "from_user_id"; empty for "source".
std::string kind_in(const ColumnProfile& column) {
  std::vector<std::string> found = kind_words(column.name);
  std::erase(found, "orig");
  return is_utf8(column.name) ? join(found, "_") : "";
}

bool is_named_after(const ColumnProfile& column, const std::string& type) {
  const std::string kind = kind_in(column);
  return !kind.empty() &&
         (kind == type || kind.ends_with("_" + type) || type.ends_with("_" + kind));
}

/// "source", "to_user_id" or "nameDest", but not "target_price".
bool names_end(const ColumnProfile& column) {
  std::vector<std::string> found = name_words(column.name);
  const size_t ends = std::erase_if(found, [](const std::string& word) {
    return is_one_of(word, source_words) || is_one_of(word, target_words);
  });
  return ends > 0 && (found.empty() || names_id(column.name) || names_kind(found[0]) ||
                      (found.size() == 1 && is_one_of(found[0], "node name account address")));
}

std::set<std::string> column_keys(const ProposedTable& table) {
  std::set<std::string> keys;
  for (const ColumnProfile& column : table.profile.columns) keys.insert(column_key(column.name));
  return keys;
}

std::string file_of(const ProposedTable& table) {
  return in_quotes(table.profile.files[0]);
}

/// The column that the table's rows are most likely called by. "id" and "user_id" in users.csv
/// are sure. Another unique column must come first, or be named as an id.
ProposedColumn* find_id(ProposedTable& table) {
  const std::string type = singular(table.name);
  for (ProposedColumn& column : table.columns) {
    const ColumnProfile& profile = *column.profile;
    const bool named =
        names_own_id(profile.name) ||
        (kind_in(profile) == type && !names_end(profile) && !names_label(profile.name) &&
         (names_id(profile.name) || column_key(profile.name) == column_key(type)));
    if (named && profile.is_unique()) return &column;
    if (named && profile.can_be_key() &&
        profile.distinct.count() > 0.9 * static_cast<double>(table.profile.rows)) {
      column.doubt = "some ids are repeated or missing, and partition will name the line";
      return &column;
    }
  }
  std::vector<ProposedColumn*> candidates = table.with_role(Role::open);
  if (candidates.empty()) return nullptr;
  const auto can_be_id = [](const ProposedColumn* column) {
    const ColumnProfile& profile = *column->profile;
    return profile.is_unique() && !names_end(profile) && !names_quantity(profile.name);
  };
  if (can_be_id(candidates[0])) return candidates[0];
  std::erase_if(candidates, [](const auto* column) { return !names_id(column->profile->name); });
  const auto found = std::ranges::find_if(candidates, can_be_id);
  // With one or two other keys, the rows are more likely edges.
  return found == candidates.end() || candidates.size() == 2 || candidates.size() == 3 ? nullptr
                                                                                       : *found;
}

class StructureFinder {
 public:
  explicit StructureFinder(std::vector<TableProfile> profiles) {
    for (TableProfile& profile : profiles) add(std::move(profile));
  }

  Proposal find() && {
    for (ProposedTable& table : proposal_.tables) {
      if (ProposedColumn* id = find_id(table)) id->role = Role::id;
    }
    settle_shared_ids();
    std::set<std::string> types;
    for (ProposedTable& table : proposal_.tables) {
      if (id_of(table) != nullptr) table.name = unused_name(singular(table.name), types);
    }
    for (ProposedTable& table : proposal_.tables) find_keys(table);
    std::set<std::string> relations;
    types.insert(proposal_.bare_types.begin(), proposal_.bare_types.end());
    for (ProposedTable& table : proposal_.tables) {
      if (id_of(table) != nullptr && !is_numbered_edges(table)) continue;
      for (ProposedColumn* id : table.with_role(Role::id)) id->role = Role::left_out;
      table.is_edges = choose_ends(table);
      table.name = table.is_edges ? unused_name(table.name, relations)
                                  : unused_name(singular(table.name), types);
    }
    const auto links = [](const ProposedTable& table) {
      return !table.with_role(Role::key).empty();
    };
    if (std::ranges::none_of(proposal_.tables, links)) {
      proposal_.doubts.emplace_back(
          "no column seems to link two rows, so there are no edges; add references = { COLUMN = "
          "\"TYPE\" } to a node type, or an [[edges]]");
    }
    return std::move(proposal_);
  }

 private:
  static const ColumnProfile* id_of(const ProposedTable& table) {
    const auto ids = table.with_role(Role::id);
    return ids.empty() ? nullptr : ids[0]->profile;
  }

  static std::string unused_name(const std::string& wanted, std::set<std::string>& used) {
    std::string name = wanted;
    for (int number = 2; !used.insert(name).second; ++number) name = strf("{}{}", wanted, number);
    return name;
  }

  /// Files with the same columns are one table if they are called alike, or after splits.
  void add(TableProfile profile) {
    const std::string file = profile.files[0];
    ProposedTable& table = proposal_.tables.emplace_back(
        ProposedTable{.profile = std::move(profile), .name = table_name(file)});
    for (const ColumnProfile& column : table.profile.columns) {
      const bool numbers_rows = names_row_number(column.name) && column.integers;
      table.columns.push_back(
          {.profile = &column, .role = numbers_rows ? Role::left_out : Role::open});
    }
    if (const auto split = split_named(table.name)) {
      table.split_files[std::string(name(*split))] = file;
      table.name = "edge";
    }
    for (ProposedTable& earlier : proposal_.tables) {
      if (&earlier == &table || earlier.name != table.name ||
          column_keys(earlier) != column_keys(table))
        continue;
      earlier.profile.files.push_back(file);
      earlier.profile.is_whole = false;
      earlier.split_files.merge(table.split_files);
      proposal_.tables.pop_back();
      return;
    }
  }

  /// Of the tables whose ids have one name, the one that is called after them, or else the widest,
  /// has the nodes.
  void settle_shared_ids() {
    const auto claim = [](const ProposedTable& table) {
      return std::tuple(kind_in(*id_of(table)) == singular(table.name), table.columns.size(),
                        table.profile.rows);
    };
    for (auto table = proposal_.tables.begin(); table != proposal_.tables.end();) {
      const ColumnProfile* id = id_of(*table);
      ProposedTable* owner = &*table;
      for (ProposedTable& other : proposal_.tables) {
        if (id == nullptr || id_of(other) == nullptr) continue;
        const bool same = column_key(id_of(other)->name) == column_key(id->name) &&
                          (!kind_in(*id).empty() || has_word(table->name, "label labels truth"));
        const bool named_after = is_named_after(*id, singular(other.name));
        if ((same && claim(other) > claim(*owner)) ||
            (named_after && &other != &*table && !is_named_after(*id, singular(owner->name))))
          owner = &other;
      }
      const auto current = table++;
      if (owner != &*current && set_aside(*current, *owner))
        proposal_.side_tables.splice(proposal_.side_tables.end(), proposal_.tables, current);
    }
  }

  /// Returns false if the table stays, and its first column is a key to the owner.
  bool set_aside(ProposedTable& table, ProposedTable& owner) {
    ProposedColumn& id = *table.with_role(Role::id)[0];
    const auto is_key = [&](const ProposedColumn& column) {
      return &column != &id && names_id(column.profile->name);
    };
    const auto label = std::ranges::max_element(
        table.columns, {},
        [](const ProposedColumn& column) { return label_likelihood(*column.profile, false); });
    if (std::ranges::includes(column_keys(owner), column_keys(table))) {
      proposal_.doubts.push_back(strf(
          "{} has only columns of {}, and is left out. If it has more rows of that table, list "
          "both, as file = [..., ...]; a file may lack the labels",
          file_of(table), file_of(owner)));
    } else if (std::ranges::any_of(table.columns, is_key)) {
      id.role = Role::open;
      return false;
    } else if (owner.label_file.empty() &&
               (table.columns.size() == 2 || label_likelihood(*label->profile, false) > 1) &&
               (label_likelihood(*label->profile, false) > 0 ||
                has_word(table.name, "label labels"))) {
      const ProposedColumn& chosen = &*label != &id ? *label : table.columns.back();
      owner.label_file = table.profile.files[0];
      owner.columns.push_back({.profile = chosen.profile, .role = Role::label});
    } else {
      proposal_.doubts.push_back(
          strf("{} has the same ids as {}, and is left out; join the two to use its columns",
               file_of(table), file_of(owner)));
    }
    return true;
  }

  void find_keys(ProposedTable& table) {
    for (ProposedColumn& column : table.columns) {
      const ColumnProfile& profile = *column.profile;
      if (column.role != Role::open || !profile.can_be_key()) continue;
      // Beside features, a column called "target" or "source" is a label or a category.
      const auto is_other_end = [&](const ColumnProfile& other) {
        return &other != &profile && names_end(other);
      };
      const bool is_end =
          names_end(profile) && std::ranges::any_of(table.profile.columns, is_other_end);
      const bool in_pair = id_of(table) == nullptr && profile.number < 2 && !profile.booleans &&
                           !names_quantity(profile.name) && !names_label(profile.name);
      if (link_by_name(column) || link_by_values(column, is_end || in_pair)) continue;
      const bool looks_like_key =
          is_end || names_id(profile.name) || (id_of(table) == nullptr && names_kind(profile.name));
      if (!looks_like_key && (!in_pair || table.columns.size() != 2)) continue;
      if (profile.is_unique() && !is_end && !in_pair) {
        column.role = Role::left_out;
        column.doubt = "it looks like another id of the same rows";
        continue;
      }
      column.role = Role::key;
      column.target = kind_in(profile).empty() || !looks_like_key ? "node" : kind_in(profile);
      if (std::ranges::none_of(proposal_.tables, [&](const ProposedTable& other) {
            return id_of(other) != nullptr && other.name == column.target;
          }))
        proposal_.bare_types.insert(column.target);
    }
  }

  static void link(ProposedColumn& column, const ProposedTable& target) {
    column.role = Role::key;
    column.target = target.name;
    const double share = column.profile->distinct.share_in(id_of(target)->distinct).value_or(1);
    if (share == 1 || !target.profile.is_whole) return;
    column.doubt = strf(
        "about {:.2g}% of its values are not in {}; partition refuses those, unless with "
        "--missing-features zero",
        std::min(100 * (1 - share), 99.0), file_of(target));
  }

  bool link_by_name(ProposedColumn& column) const {
    const ColumnProfile& profile = *column.profile;
    for (const ProposedTable& target : proposal_.tables) {
      const ColumnProfile* id = id_of(target);
      if (id == nullptr) continue;
      const bool same_name = column_key(id->name) == column_key(profile.name) &&
                             names_id(id->name) && !kind_in(*id).empty();
      const bool overlaps = profile.distinct.share_in(id->distinct).value_or(1) > 0.5;
      const bool named =
          names_id(profile.name) ? overlaps || kind_in(profile) == target.name : overlaps;
      if (!same_name && !(named && is_named_after(profile, target.name))) continue;
      link(column, target);
      return true;
    }
    return false;
  }

  /// Small integers are in every table of ids, so they count only under a name that asks for a
  /// node, and says nothing of its kind.
  bool link_by_values(ProposedColumn& column, bool is_end) const {
    const ColumnProfile& profile = *column.profile;
    const bool asks = is_end || names_id(profile.name);
    if (profile.numbers && (!asks || (names_id(profile.name) && !kind_in(profile).empty()) ||
                            names_kind(profile.name)))
      return false;
    std::vector<const ProposedTable*> targets;
    for (const ProposedTable& target : proposal_.tables) {
      const ColumnProfile* id = id_of(target);
      if (id != nullptr && profile.distinct.share_in(id->distinct).value_or(0) >= 0.9)
        targets.push_back(&target);
    }
    if (targets.empty()) return false;
    std::ranges::stable_sort(targets, {}, [](const auto* table) { return table->profile.rows; });
    link(column, *targets[0]);
    if (targets.size() > 1) {
      column.doubt =
          strf("its values are ids in {} too, so it may name those instead", file_of(*targets[1]));
    }
    return true;
  }

  /// Whether the table has a source and a target, and its own id only numbers the rows.
  bool is_numbered_edges(const ProposedTable& table) const {
    const auto keys = table.with_role(Role::key);
    const auto names_it = [&](const ProposedTable& other) {
      return std::ranges::count(other.columns, table.name, &ProposedColumn::target) > 0;
    };
    return keys.size() == 2 && names_end(*keys[0]->profile) && names_end(*keys[1]->profile) &&
           std::ranges::none_of(proposal_.tables, names_it);
  }

  /// Returns whether the table is edges: a pair of keys, perhaps with a relation.
  static bool choose_ends(ProposedTable& table) {
    for (ProposedColumn& column : table.columns) {
      if (is_one_of(plain_key(column.profile->name),
                    "relation relationid rel relationship predicate edgetype etype") &&
          table.with_role(Role::relation).empty() && table.with_role(Role::key).size() >= 2)
        column.role = Role::relation;
    }
    const std::vector<ProposedColumn*> keys = table.with_role(Role::key);
    if (keys.size() != 2) {
      for (ProposedColumn* column : table.with_role(Role::relation)) column->role = Role::open;
      table.doubts.emplace_back(
          "no column looks like an id, so the rows are nodes 0, 1, 2 and so on.");
      return false;
    }
    if (has_word(keys[0]->profile->name, target_words) &&
        has_word(keys[1]->profile->name, source_words))
      std::swap(*keys[0], *keys[1]);
    return true;
  }

  Proposal proposal_;
};

}  // namespace

bool has_word(std::string_view name, std::string_view list) {
  return std::ranges::any_of(name_words(name),
                             [&](const std::string& word) { return is_one_of(word, list); });
}

std::vector<ProposedColumn*> ProposedTable::with_role(Role role) {
  std::vector<ProposedColumn*> found;
  for (ProposedColumn& column : columns) {
    if (column.role == role) found.push_back(&column);
  }
  return found;
}

std::vector<const ProposedColumn*> ProposedTable::with_role(Role role) const {
  std::vector<const ProposedColumn*> found;
  for (const ProposedColumn& column : columns) {
    if (column.role == role) found.push_back(&column);
  }
  return found;
}

Proposal propose_structure(std::vector<TableProfile> tables) {
  return StructureFinder(std::move(tables)).find();
}

std::string describe_tables(std::span<const std::string> patterns, const fs::path& folder,
                            Workspace& workspace) {
  std::vector<TableProfile> profiles;
  std::set<fs::path> seen;
  for (const std::string& pattern : patterns) {
    if (!is_utf8(pattern)) fail("{} is not UTF-8, as TOML must be; rename it", in_quotes(pattern));
    if (seen.insert(fs::weakly_canonical(pattern)).second)
      profiles.push_back(profile_table(pattern, workspace));
  }
  Proposal proposal = propose_structure(std::move(profiles));
  propose_roles(proposal);
  return print_proposal(proposal, folder);
}

}  // namespace drover::prepare
