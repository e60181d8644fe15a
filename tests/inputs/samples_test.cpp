// The real graphs, compared with a plain reading of their files.

#include <nlohmann/json.hpp>

#include "base/encoding.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/inputs/stored_graph.hpp"

namespace drover::testing {
namespace {

using Json = nlohmann::json;
using Table = std::vector<Words>;

std::string sample(const std::string& name) {
  need(path_exists(real_data(name)), "the real graphs");
  return real_data(name);
}

Table read(const std::string& file, char separator, size_t skipped = 0) {
  const std::string text = decode_text(must_run({"gzip", "-dcf", file}), file);
  Table rows;
  for (const std::string_view line : lines(text)) {
    if (line.empty() || line[0] == '#' || line[0] == '%') continue;
    const auto fields = separator == ' ' ? words(line) : split(line, separator);
    rows.emplace_back(fields.begin(), fields.end());
  }
  return {rows.begin() + static_cast<ptrdiff_t>(skipped), rows.end()};
}

Lines both_ways(const Table& rows) {
  std::set<std::string> edges;
  for (const Words& row : rows) edges.insert({row[0] + " " + row[1], row[1] + " " + row[0]});
  return {edges.begin(), edges.end()};
}

std::vector<float> floats(std::span<const std::string> fields) {
  std::vector<float> values;
  for (const std::string& field : fields) values.push_back(std::stof(field));
  return values;
}

Json counts(const Partitioning& input, std::initializer_list<const char*> keys) {
  const Json found =
      Json::parse(must_run({built("drover"), "inspect", input.files.path("out"), "--json"}));
  Json values;
  for (const char* key : keys)
    values.push_back(found.at(Json::json_pointer(std::string("/") + key)));
  return values;
}

// The comparisons are in parentheses of their own, so that a failure does not print a whole graph.

TEST_CASE("Cora and Citeseer read back whole, with their published counts") {
  for (const auto& [name, published] :
       {std::pair("cora", Json{2708, 10556, 1433, 7, 140, 500, 1000}),
        {"citeseer", Json{3327, 9104, 3703, 6, 120, 500, 1000}}}) {
    Partitioning input;
    const std::string folder = sample(name);
    const StoredGraph graph = input.graph({folder, "--undirected", "--parts", "3"});
    CHECK(counts(input, {"nodes", "edges", "features", "classes", "splits/train", "splits/valid",
                         "splits/test"}) == published);
    CHECK_THAT(input.said, has(name == std::string("cora") ? "0 isolated" : "48 isolated"));
    CHECK((graph.edges == both_ways(read(folder + "/raw/edge.csv.gz", ','))));
    const Table features = read(folder + "/raw/node-feat.csv.gz", ',');
    const Table labels = read(folder + "/raw/node-label.csv.gz", ',');
    for (size_t node = 0; node < features.size(); ++node) {
      REQUIRE(graph.features.at(std::to_string(node)) == floats(features[node]));
      REQUIRE(graph.labels.at(std::to_string(node)) == labels[node][0]);
    }
  }
}

TEST_CASE("LINQS's Cora reads back whole") {
  Partitioning input;
  const std::string folder = sample("cora-linqs");
  const Table cites = read(folder + "/cora.cites", ' ');
  const StoredGraph graph = input.graph({folder, "--undirected"});
  CHECK(counts(input, {"nodes", "edges", "features", "classes"}) == Json{2708, 10556, 1433, 7});
  CHECK((graph.edges == both_ways(cites)));
  for (const Words& row : read(folder + "/cora.content", ' ')) {
    REQUIRE(graph.features.at(row[0]) == floats(std::span(row).subspan(1, 1433)));
    REQUIRE(graph.labels.at(row[0]) == row.back());
  }
  const Lines directed = input.graph({folder + "/cora.cites"}).edges;
  CHECK(directed.size() == 5429);
  CHECK(directed.contains(cites[0][1] + " " + cites[0][0]));
}

TEST_CASE("LastFM Asia, SNAP's as20 and the matrices read back whole") {
  Partitioning input;
  const std::string lastfm = sample("lastfm-asia") + "/lastfm_asia_";
  const StoredGraph graph =
      input.graph({lastfm + "edges.csv", "--labels", lastfm + "target.csv", "--undirected"});
  CHECK(counts(input, {"nodes", "edges", "features", "classes"}) == Json{7624, 55612, 0, 18});
  CHECK((graph.edges == both_ways(read(lastfm + "edges.csv", ',', 1))));
  for (const Words& row : read(lastfm + "target.csv", ',', 1))
    REQUIRE(graph.labels.at(row[0]) == row[1]);

  for (const auto& [name, skipped, published] :
       {std::tuple("snap-as20/as20graph.txt", 0, Json{6474, 26467}),
        {"matrix-market/karate.mtx", 1, Json{34, 156}}}) {
    CHECK((input.graph({sample(name), "--undirected"}).edges ==
           both_ways(read(sample(name), ' ', skipped))));
    CHECK(counts(input, {"nodes", "edges"}) == published);
  }
  Lines entries;
  for (const Words& row : read(sample("matrix-market/west0067.mtx"), ' ', 1))
    entries.insert(row[0] + " " + row[1]);
  CHECK((input.graph({sample("matrix-market/west0067.mtx")}).edges == entries));
  CHECK(counts(input, {"nodes", "edges"}) == Json{67, 294});
}

TEST_CASE("UMLS and FB15k-237 read back whole, in their splits", "[long]") {
  Partitioning input;
  input.write("fb/README", "");
  must_run({"tar", "-xf", sample("fb15k-237/FB15k-237.tar.gz"), "-C", input.files.path("fb")});
  for (const auto& [folder, published] :
       {std::pair(sample("umls"), Json{135, 46, 6529, 5216, 652, 661}),
        {input.files.path("fb"), Json{14541, 237, 310116, 272115, 17535, 20466}}}) {
    Lines triples;
    for (const std::string split : {"train", "valid", "test"}) {
      for (const Words& row : read(strf("{}/{}.txt", folder, split), ' ')) {
        triples.insert((split == "train" ? "" : split + ": ") + join(row, " "));
      }
    }
    StoredGraph graph = input.graph({folder});
    CHECK(graph.withheld.size() == (folder == sample("umls") ? 271 : 287));
    graph.edges.merge(graph.withheld);
    CHECK((graph.edges == triples));
    CHECK(counts(input, {"nodes", "relations", "edges", "edge_splits/train", "edge_splits/valid",
                         "edge_splits/test"}) == published);
  }
}

TEST_CASE("AIFB, as rows, reads back whole with its labels") {
  Partitioning input;
  const std::string folder = sample("aifb");
  Lines triples;
  for (const Words& triple : aifb_triples()) triples.insert(join(triple, " "));
  const StoredGraph graph = input.graph(
      {input.write("aifb.tsv", aifb_rows()), "--labels", folder + "/*Set.tsv", "--split", folder});
  CHECK(counts(input, {"nodes", "relations", "edges", "classes", "splits/train", "splits/test"}) ==
        Json{8285, 45, 29043, 4, 140, 36});
  CHECK((graph.edges == triples));
  for (const Words& row : read(folder + "/testSet.tsv", '\t', 1))
    CHECK(graph.labels.at(row[0]) == row[2]);
}

}  // namespace
}  // namespace drover::testing
