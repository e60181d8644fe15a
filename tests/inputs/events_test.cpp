// Edges with times, labels, weights and features; foreign keys; and splits by time.

#include "base/random.hpp"
#include "dist-runtime/prepare/ingest/external_sort.hpp"
#include "tests/harness/checks.hpp"
#include "tests/inputs/stored_edges.hpp"

namespace drover::testing {
namespace {

struct Ratings : Partitioning {
  /// `keys` go in the [[edges]] of a table with this header.
  std::string describe(const std::string& rows, const std::string& keys) const {
    write("ratings.csv", "user,item,stars,ts\n" + rows);
    return write("g.toml",
                 "[nodes.user]\n[nodes.item]\n[[edges]]\nsource = 'user'\nrelation = 'rates'\n"
                 "target = 'item'\nfile = 'ratings.csv'\n" +
                     keys);
  }
  StoredEdges edges(const Words& arguments) {
    graph(arguments);
    return StoredEdges(files.path("out"));
  }
};

constexpr const char* rated = "time = 'ts'\nlabels = 'stars'\nlabel_kind = 'value'\n";
constexpr const char* six_ratings = "a,x,5,40\na,y,3,10\nb,x,4,20\na,x,1,30\nb,y,,35\nb,y,2,50\n";

TEST_CASE("Timed edges stay apart and in order both ways, and each row is one example") {
  Ratings input;
  const std::string file =
      input.describe(six_ratings, rated + std::string("features.stars = 'number'"));
  for (const Words& flags : {Words{}, Words{"--undirected"}}) {
    const StoredEdges found = input.edges(Words{file, "--split-by-time", "0.6,0.2,0.2"} + flags);
    CHECK(found.messages.at("x") == Words{"rates b #2 @20", "rates a #3 @30", "rates a #0 @40"});
    CHECK(found.messages.at("a") ==
          Words{"rev_rates y #1 @10", "rev_rates x #3 @30", "rev_rates x #0 @40"});
    CHECK(found.examples == Lines{"train: a y #1 @10 =3", "train: b x #2 @20 =4",
                                  "train: a x #3 @30 =1", "valid: a x #0 @40 =5",
                                  "test: b y #5 @50 =2", "other: b y #4 @35 =nan"});
    CHECK(found.features.find("rates #3")->second == found.features.find("rev_rates #3")->second);
    CHECK(found.features.find("rates #3")->second < found.features.find("rates #1")->second);
    CHECK(found.manifest.edge_types[0].features[0].columns[0].is_label);
    CHECK(must(found.manifest.timeline).training_end == 30'000'001);
  }
  CHECK_THAT(input.said, has("split     rates: 3 train, 1 valid, 1 test, 1 in no split"));
}

TEST_CASE("A split for each source hides its held-out edges until the splits before are over") {
  Ratings input;
  const std::string file =
      input.describe("a,x,1,10\na,y,1,10\na,z,1,10\nb,x,1,50\nb,y,1,60\nb,z,1,55\n", "time = 'ts'");
  const StoredEdges found =
      input.edges({file, "--split-by-time", "0.34,0.33,0.33", "--split-per-source"});
  CHECK(found.examples == Lines{"train: a x #0 @10", "valid: a y #1 @10", "test: a z #2 @10",
                                "train: b x #3 @50", "valid: b z #5 @55", "test: b y #4 @60"});
  CHECK(found.messages.at("a") ==
        Words{"rev_rates x #0 @10", "rev_rates y #1 @50+", "rev_rates z #2 @55+"});
  CHECK(found.messages.at("y") == Words{"rates a #1 @50+", "rates b #4 @60"});
}

TEST_CASE("Equal times never straddle a split, and a split that this empties is refused") {
  Ratings input;
  const std::string file =
      input.describe("a,x,1,1\nb,x,1,2\nc,x,1,2\nd,x,1,2\ne,x,1,3\nf,x,1,4\n", "time = 'ts'");
  const StoredEdges found = input.edges({file, "--split-by-time", "0.5,0.3,0.2"});
  CHECK(found.manifest.example_count(0, graph::Split::train) == 4);
  CHECK_THAT(input.refusal({file, "--split-by-time", "0.5,0.1,0.4"}), has("valid split empty"));
  CHECK_THAT(
      input.refusal({input.describe(six_ratings, "labels = 'stars'"), "--split-by-time", "1,0,0"}),
      has("\"rates\" has labels and no times"));
}

TEST_CASE("The order of equal times depends neither on the cut nor on later rows") {
  Ratings input;
  std::string rows;
  for (int user = 0; user < 30; ++user)
    rows += strf("u{},x,1,5\nu{},y{},1,6\n", user, user, user % 4);
  const Words before =
      input.edges({input.describe(rows, "time = 'ts'"), "--parts", "1"}).messages.at("x");
  Words after = input.edges({input.describe(rows + "new,x,1,9\n", "time = 'ts'"), "--parts", "3"})
                    .messages.at("x");
  CHECK(after.back() == "rates new #60 @9");
  after.pop_back();
  CHECK(after == before);
}

TEST_CASE("Held-out examples that are copies of training examples are counted in a warning") {
  Ratings input;
  input.write("train.csv", "src,dst,kind\na,b,good\na,b,good\nb,c,bad\n");
  const std::string file = input.write(
      "g.toml", "[nodes.n]\n[[edges]]\nlabels = 'kind'\ntrain = 'train.csv'\ntest = 'test.csv'");
  input.write("test.csv", "src,dst,kind\na,b,bad\nc,b,bad\n");
  input.edges({file});
  CHECK_THAT(input.said, !has("too good"));
  input.write("test.csv", "src,dst,kind\na,b,good\na,b,bad\nb,c,bad\nb,c,bad\n");
  input.edges({file});
  CHECK_THAT(input.said, has("of 4 edges in valid and test, train has 3 too"));
}

TEST_CASE("Labelled edges are split by files, a column or a draw, and all stay messages") {
  Ratings input;
  input.write("train.csv", "src,dst,kind\na,b,good\nb,c,bad\n");
  input.write("test.csv", "kind,dst,src\nbad,b,a\n");
  const std::string edges = "[nodes.n]\n[[edges]]\nlabels = 'kind'\n";
  const Lines expected{"train: a b #0 =1", "train: b c #1 =0", "test: a b #2 =0"};
  StoredEdges found =
      input.edges({input.write("g.toml", edges + "train = 'train.csv'\ntest = 'test.csv'")});
  CHECK(found.examples == expected);
  CHECK(found.messages.at("b") == Words{"edge a #0", "edge a #2"});

  input.write("all.csv", "src,dst,kind,split\na,b,good,train\nb,c,bad,train\na,b,bad,test\n");
  const std::string file = input.write("g.toml", edges + "file = 'all.csv'");
  CHECK(input.edges({file}).examples == expected);
  std::string rows = "src,dst,kind\n";
  for (int node = 0; node < 50; ++node) rows += strf("{0},{1},1\n{1},{0},0\n", node, node + 1);
  input.write("all.csv", rows);
  found = input.edges({file, "--split-ratios", "0.6,0.2,0.2"});
  CHECK(found.manifest.example_count(0, graph::Split::train) == 60);
  CHECK(found.manifest.split_size(graph::Split::train) == 0);
}

TEST_CASE("Edges with weights are still held out and withheld, and keep their rows' weights") {
  Ratings input;
  input.write("e.csv",
              "src,dst,w,split\na,b,1,train\nc,b,2,test\nb,c,3,train\nb,a,4,train\nd,d,5,train\n");
  const std::string file =
      input.write("g.toml", "[nodes.n]\n[[edges]]\nfile = 'e.csv'\nweight = 'w'");
  CHECK(input.graph({file, "--undirected"}).edges ==
        Lines{"a b", "a b", "b a", "b a", "d d", "test: b c", "test: c b"});
  const StoredEdges found(input.files.path("out"));
  CHECK(found.messages == std::map<std::string, Words>{{"a", {"edge b #0 *1", "edge b #3 *4"}},
                                                       {"b", {"edge a #0 *1", "edge a #3 *4"}},
                                                       {"d", {"edge d #4 *5"}}});
  CHECK(found.examples.empty());
  input.write("e.csv", "src,dst,w\na,b,1\nb,c,-1\n");
  CHECK_THAT(input.refusal({file}), has("e.csv:3: the weight \"-1\""));
}

TEST_CASE("A table may name each timed edge's relation") {
  Ratings input;
  input.write("e.csv", "head,relation,tail,year\na,meets,b,2\na,calls,b,3\nc,meets,b,1\n");
  const StoredEdges found =
      input.edges({input.write("g.toml", "[nodes.n]\n[[edges]]\nfile = 'e.csv'\ntime = 'year'")});
  CHECK(found.messages.at("b") == Words{"meets c #1 @1", "meets a #0 @2", "calls a #0 @3"});
}

struct Payments : Ratings {
  std::string with(const std::string& rows, const std::string& keys = "") const {
    write("customers.csv", "id,age\n7,30\n8,40\n");
    write("payments.csv", "tx,customer,ts,fraud\n" + rows);
    return write(
        "g.toml",
        "[nodes.customer]\nfile = 'customers.csv'\n[nodes.payment]\nfile = 'payments.csv'\n"
        "id_column = 'tx'\ntime = 'ts'\nlabels = 'fraud'\nreferences.customer = 'customer'\n" +
            keys);
  }
};

TEST_CASE("A row sees what it references, which sees the row only from its time on") {
  Payments input;
  const StoredGraph nodes = input.graph({input.with("p,7,30,0\nq,,20,1\nr,7.0,10,0\ns,NULL,40,\n"),
                                         "--split-by-time", "0.67,0,0.33"});
  const StoredEdges found(input.files.path("out"));
  CHECK(found.messages ==
        std::map<std::string, Words>{{"7", {"customer r #2 @10", "customer p #0 @30"}},
                                     {"p", {"rev_customer 7 #0"}},
                                     {"r", {"rev_customer 7 #2"}}});
  CHECK(nodes.splits == std::map<std::string, std::string>{
                            {"payment/r", "train"}, {"payment/q", "train"}, {"payment/p", "test"}});
}

TEST_CASE("Bad keys, times and columns are refused with their file, line and remedy") {
  Payments input;
  const std::string dangling = input.with("p,7,1,0\nq,9,2,1\n");
  CHECK_THAT(input.refusal({dangling}),
             has("payments.csv:3: column \"customer\" names the customer \"9\"") &&
                 has("customers.csv") && has("--missing-features zero"));
  CHECK(input.graph({dangling, "--missing-features", "zero"}).part_of.contains("customer/9"));
  CHECK_THAT(input.refusal({input.with("p,7,1,0\nq,7,,1\n")}),
             has("payments.csv:3: the time in column \"ts\" is missing"));
  CHECK_THAT(input.refusal({input.with("p,7,1,0\n", "features.custmer = 'category'")}),
             has("g.toml:9:") && has("payments.csv: there is no column \"custmer\"") &&
                 has("did you mean \"customer\"?"));
}

TEST_CASE("A label is an input only where time hides it from its own example") {
  const Payments input;
  CHECK_THAT(input.refusal({input.with("p,7,1,0\n", "features.Fraud = 'number'")}),
             has("g.toml:9: \"Fraud\" is the label"));
  CHECK_THAT(
      input.refusal({input.describe(six_ratings, "labels = 'stars'\nfeatures.3 = 'number'")}),
      has("is the label") && has("give the edges a time"));
  CHECK_THAT(input.refusal({input.describe(six_ratings, rated + std::string("weight = 'stars'"))}),
             has("is the label"));
}

TEST_CASE("Records that are sorted in thousands of runs keep their order and their bytes") {
  const TemporaryDirectory files;
  const prepare::Workspace workspace(files.path(), gib);
  prepare::ExternalSort<uint64_t> sort(workspace, 256);
  constexpr uint64_t count = 5000;
  for (uint64_t at = 0; at < count; ++at) {
    const uint64_t key = permuted(at, count, Key());
    sort.add(key, std::vector(key % 7, static_cast<std::byte>(key)));
  }
  uint64_t sound = 0;
  std::move(sort).drain([&](uint64_t key, std::span<const std::byte> bytes) {
    if (key == sound &&
        std::ranges::equal(bytes, std::vector(key % 7, static_cast<std::byte>(key))))
      ++sound;
  });
  CHECK(sound == count);
}

TEST_CASE("Verifying names an array whose times, rows, weights, ends or labels are out of place") {
  Ratings input;
  const std::string file =
      input.describe("a,x,1,1\nb,x,0,2\n", "time = 'ts'\nlabels = 'stars'\nweight = 'ts'");
  for (const auto& [array, fault] :
       std::map<std::string, std::string>{{"edge_times", "is not in order"},
                                          {"edge_rows", "has a row"},
                                          {"e1.column0", "has the weight"},
                                          {"e0.other.ends", "has an edge"},
                                          {"e0.other.labels", "has the label"}}) {
    input.graph({file, "--parts", "1"});
    std::string bytes = read_file(input.files.path("out/part-0/" + array));
    bytes.replace(array == "edge_times" ? 4 : 0, 4, "\xf0\xff\xff\x7f");
    input.write("out/part-0/" + array, bytes);
    CHECK_THAT(run({built("drover"), "inspect", input.files.path("out"), "--verify"}).err,
               has(strf("{} {}", array, fault)));
  }
}

}  // namespace
}  // namespace drover::testing
