// What a column's name says of it, by convention.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drover::prepare {

/// The name in lower case, without spaces and the like: "Node ID" and "node_id" give "nodeid".
std::string column_key(std::string_view name);
/// The name's words in lower case, without digits: "fromUserId2" gives "from", "user" and "id".
std::vector<std::string> name_words(std::string_view name);
/// Whether `word` is among the space-separated words of `list`.
bool is_one_of(std::string_view word, std::string_view list);

/// Whether the name is one that a graph database adds: ":START_ID(User)", "~from", "_key".
bool is_export_column(std::string_view name);
/// The name's letters and digits, without a graph database's marks and groups: "who:START_ID(User)"
/// gives "startid".
std::string plain_key(std::string_view name);

/// "index", "row", or what pandas calls an index that has no name.
bool names_row_number(std::string_view name);
/// "id", "node" or the like: the row's own id.
bool names_own_id(std::string_view name);
/// Any id, such as "user_id" or "movieId".
bool names_id(std::string_view name);
/// A weight, a time or the like.
bool names_quantity(std::string_view name);
/// "label", "class", "y" or the like.
bool names_label(std::string_view name);
/// "user", "item" or another word that is usual for a kind of node.
bool names_kind(std::string_view name);
/// The words that are left without "id", "source", "friend" and their like: "from_user_id" gives
/// "user", and "node_1" none.
std::vector<std::string> kind_words(std::string_view name);

}  // namespace drover::prepare
