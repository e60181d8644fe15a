#include "dist-runtime/prepare/formats/column_names.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace drover::prepare {
namespace {

constexpr std::string_view id_words = "id ids uuid nid vid";
constexpr std::string_view kinds =
    "user item movie product customer book song artist track author paper game post tag shop "
    "merchant business drug disease gene protein student course";
/// The parts that a node plays in an edge, which say nothing of its kind.
constexpr std::string_view roles =
    "source src from start head subject origin target dst dest destination tgt to end tail object "
    "node vertex entity index idx key name no num number first second left right other in out "
    "friend neighbor neighbour follower followee followed following follows parent child citing "
    "cited sender receiver recipient caller callee payer payee manager peer contact";

bool is_letter(unsigned char byte) {
  return std::isalpha(byte) != 0 || byte >= 0x80;
}

bool ends_in_id(std::string_view word) {
  if (!word.ends_with("id")) return false;
  word.remove_suffix(2);
  return is_one_of(word, kinds) || is_one_of(word, roles);
}

/// Graph databases and RecBole write a column's type behind its name: "age:int", "tags:String[]".
std::string_view without_type(std::string_view name) {
  const size_t colon = name.rfind(':');
  if (colon == 0 || colon == std::string_view::npos) return name;
  const std::string_view type =
      name.substr(colon + 1, name.find_first_of("[(_", colon) - colon - 1);
  const bool known = is_one_of(
      lowercase(type), "int long short byte float double bool boolean string token date datetime");
  return known ? name.substr(0, colon) : name;
}

}  // namespace

std::string column_key(std::string_view name) {
  std::string key = lowercase(without_type(name));
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '.'; });
  return key;
}

std::vector<std::string> name_words(std::string_view name) {
  std::string spaced;
  unsigned char before = 0;
  for (const unsigned char byte : without_type(name)) {
    if (std::isupper(byte) != 0 && std::islower(before) != 0) spaced += ' ';
    spaced += is_letter(byte) ? static_cast<char>(std::tolower(byte)) : ' ';
    before = byte;
  }
  std::vector<std::string> found;
  for (std::string_view word : words(spaced)) {
    const bool joined = ends_in_id(word);
    found.emplace_back(word.substr(0, word.size() - (joined ? 2 : 0)));
    if (joined) found.emplace_back("id");
  }
  return found;
}

bool is_one_of(std::string_view word, std::string_view list) {
  for (size_t at = list.find(word); !word.empty() && at != std::string_view::npos;
       at = list.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

bool is_export_column(std::string_view name) {
  name = name.substr(0, name.find('('));
  if (const size_t colon = name.rfind(':'); colon != std::string_view::npos)
    name.remove_prefix(colon);
  return is_one_of(name,
                   ":ID :START_ID :END_ID :TYPE :LABEL :VID :SRC_VID :DST_VID ~id ~from ~to ~label "
                   "_id _key _from _to _start _end _type");
}

std::string plain_key(std::string_view name) {
  if (is_export_column(name)) {
    name = name.substr(0, name.find('('));
    name.remove_prefix(name.rfind(':') + 1);
  }
  std::string key = lowercase(without_type(name));
  std::erase_if(key, [](unsigned char c) { return !is_letter(c) && std::isdigit(c) == 0; });
  return key;
}

bool names_row_number(std::string_view name) {
  const std::string key = plain_key(name);
  return key.empty() || name.starts_with("Unnamed: ") || name.starts_with("__index_level_") ||
         is_one_of(key, "index idx level0 row rowid rowno rownum rownumber rowindex nulldaskindex");
}

bool names_own_id(std::string_view name) {
  return is_one_of(plain_key(name), "id nid vid node nodeid nodeidx nodeindex vertex vertexid") ||
         name == "_key";
}

bool names_id(std::string_view name) {
  const auto found = name_words(name);
  return names_own_id(name) || (!found.empty() && is_one_of(found.back(), id_words));
}

bool names_quantity(std::string_view name) {
  return !names_id(name) && std::ranges::any_of(name_words(name), [](const std::string& word) {
    return is_one_of(
        word,
        "weight w rating score value count amount price cost distance sign age stars "
        "time timestamp ts date datetime day month year since created updated duration");
  });
}

bool names_label(std::string_view name) {
  const auto found = name_words(name);
  return is_one_of(plain_key(name), "class target y") ||
         std::ranges::any_of(
             found, [](const std::string& word) { return is_one_of(word, "label labels"); });
}

bool names_kind(std::string_view name) {
  return is_one_of(plain_key(name), kinds);
}

std::vector<std::string> kind_words(std::string_view name) {
  std::vector<std::string> found = name_words(name);
  std::erase_if(found, [](const std::string& word) {
    return word.size() == 1 || is_one_of(word, id_words) || is_one_of(word, roles);
  });
  return found;
}

}  // namespace drover::prepare
