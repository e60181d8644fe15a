#include "tests/harness/events.hpp"

#include "base/format.hpp"
#include "base/random.hpp"

namespace drover::testing {

std::vector<Visit> Visits::draw(int count, int begin, int end) {
  std::vector<Visit> visits;
  for (int at = 0; at < count; ++at) {
    const auto below = [key = Key(begin, Purpose::generation).at(at)](int what, int bound) {
      return static_cast<int>(key.at(what).below(bound));
    };
    const int user = below(0, users);
    visits.push_back(
        {.user = user,
         .item = below(1, 8) == 0 ? below(2, items) : below(2, items / 4) * 4 + user % 4,
         .second = begin + below(3, end - begin),
         .label = user % 2,
         .weight = below(4, 4)});
  }
  return visits;
}

std::string Visits::write(const TemporaryDirectory& directory, std::span<const Visit> visits,
                          const std::string& keys, bool timed_items) {
  std::string table = "user,item,time,label,weight,stamp\n";
  for (const auto& [user, item, second, label, weight] : visits)
    table += strf("u{},i{},{},{},{},{}\n", user, item, first_second + second, label, weight,
                  second / 64.0);
  directory.write("visits.csv", table);
  table = "id,time,size,shade\n";
  for (int item = 0; item < items; ++item)
    table += strf("i{},{},{},s{}\n", item, first_second + second_of(item), item % 5, item % 3);
  directory.write("items.csv", table);
  return directory.write(
      "visits.toml",
      strf("[nodes.user]\n[nodes.item]\nfile = 'items.csv'\nid_column = 'id'\n{}"
           "features = {{ size = 'number', shade = 'category' }}\n"
           "[[edges]]\nsource = 'user'\nrelation = 'visits'\ntarget = 'item'\nfile = 'visits.csv'\n"
           "columns = ['user', 'item']\n{}\n",
           timed_items ? "time = 'time'\n" : "", keys));
}

}  // namespace drover::testing
