#include "tests/harness/graphs.hpp"

#include <random>

#include "base/format.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace drover::testing {

std::string partition(const TemporaryDirectory& directory, int parts, const Words& input) {
  std::string graph = directory.path("graph-" + random_hex(4));
  must_run(Words{built("drover"), "partition", "--parts", std::to_string(parts), "--out", graph} +
           input);
  return graph;
}

std::string make_graph(const TemporaryDirectory& directory, int parts, const Words& flags) {
  const std::string raw = directory.path("raw-" + random_hex(4));
  must_run(Words{built("drover"), "generate", "--out", raw} + flags);
  return partition(directory, parts, {raw, "--undirected"});
}

std::string shop_label(int user, const std::string& kind) {
  const int group = user % 4;
  if (kind == "value") return strf("{}", group - 1.5);
  return kind == "multi-label" ? strf("{},{}", group % 2, group / 2) : strf("g{}", group);
}

std::string make_shop(const TemporaryDirectory& directory, int parts, const std::string& kind) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): the same graph each time.
  const auto noise = [&] { return static_cast<double>(random() % 2000) / 1000 - 1; };
  const auto like = [&](int node, int count) {
    return random() % 8 == 0 ? random() % count : random() % (count / 4) * 4 + node % 4;
  };
  std::string users = "id,a,b,c\n";
  std::string labels = kind == "multi-label" ? "id,odd,high\n" : "id,label\n";
  std::string bought = "source,target\n";
  std::string follows = bought;
  for (int user = 0; user < shop_users; ++user) {
    users += strf("u{},{},{},{}\n", user, noise(), noise(), noise());
    labels += strf("u{},{}\n", user, shop_label(user, kind));
    for (int times = 0; times < 6; ++times)
      bought += strf("u{},i{}\n", user, like(user, shop_items));
    for (int times = 0; times < user % 5; ++times)
      follows += strf("u{},u{}\n", user, like(user, shop_users));
  }
  std::string items = "id,a,b,c,d,e,f,g\n";
  for (int item = 0; item < shop_items; ++item) {
    items += strf("i{}", item);
    for (int column = 0; column < 7; ++column)
      items += strf(",{}", noise() + (column == item % 4 ? 2 : 0));
    items += "\n";
  }
  for (const auto& [name, text] : {std::pair("users", users),
                                   {"labels", labels},
                                   {"items", items},
                                   {"bought", bought},
                                   {"follows", follows}}) {
    directory.write(strf("shop/{}.csv", name), text);
  }
  const std::string description = strf(R"(
      nodes.item = {{ features = 'items.csv' }}
      nodes.user = {{ features = 'users.csv', labels = 'labels.csv', label_kind = '{}' }}
      edges = [{{ source = 'user', relation = 'bought', target = 'item', file = 'bought.csv' }},
               {{ source = 'user', relation = 'follows', target = 'user', file = 'follows.csv' }}])",
                                       kind);
  return partition(
      directory, parts,
      {directory.write("shop/shop.toml", description), "--split-ratios", "0.5,0.25,0.25"});
}

std::vector<Words> aifb_triples() {
  const std::string statements =
      must_run({"gzip", "-dc", real_data("aifb") / "aifb_stripped.nt.gz"});
  std::vector<Words> triples;
  for (const std::string_view line : lines(statements)) {
    if (trim(line).empty()) continue;
    const auto terms = words(line);
    Words& row =
        triples.emplace_back(Words{std::string(terms[0]), std::string(terms[1]),
                                   std::string(trim({terms[2].begin(), terms.back().begin()}))});
    for (std::string& term : row) {
      if (term.starts_with('<')) term = term.substr(1, term.size() - 2);
    }
  }
  return triples;
}

std::string aifb_rows() {
  std::string rows;
  for (const Words& triple : aifb_triples()) {
    std::string quoted;
    for (const char letter : triple[2]) quoted.append(letter == '"' ? 2 : 1, letter);
    rows += strf("{}\t{}\t\"{}\"\n", triple[0], triple[1], quoted);
  }
  return rows;
}

namespace {

/// From the published CSV files, with the description in configs/tables.
std::string make_table_graph(const TemporaryDirectory& directory, const std::string& name) {
  const bool payments = name == "payments";
  const fs::path description =
      source_path(strf("configs/tables/{}.graph.toml", payments ? name : "movielens"));
  const fs::path folder = directory.path(name);
  make_directories(folder);
  for (const auto& file : fs::directory_iterator(real_data(payments ? name : "movielens-small")))
    fs::create_symlink(fs::absolute(file.path()), folder / file.path().filename());
  fs::copy(description, folder);
  Words input{folder / description.filename(), "--split-by-time",
              payments ? "0.6,0.2,0.2" : "0.8,0.1,0.1"};
  if (name == "movielens-by-user") input.emplace_back("--split-per-source");
  return partition(directory, 2, input);
}

}  // namespace

std::string make_real_graph(const TemporaryDirectory& directory, const std::string& name) {
  const std::string folder = real_data(name);
  if (name.starts_with("movielens") || name == "payments") return make_table_graph(directory, name);
  if (name == "aifb") {
    return partition(directory, 2,
                     {directory.write("aifb.tsv", aifb_rows()), "--labels", folder + "/*Set.tsv",
                      "--split", folder});
  }
  if (name == "fb15k-237") {
    make_directories(directory.path(name));
    must_run({"tar", "-C", directory.path(name), "-xf", folder + "/FB15k-237.tar.gz"});
    return partition(directory, 2, {directory.path(name)});
  }
  return partition(directory, 2, name == "umls" ? Words{folder} : Words{folder, "--undirected"});
}

}  // namespace drover::testing
