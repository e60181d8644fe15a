// Edge lists, and tables of features, labels and splits.

#include <cmath>

#include "tests/harness/checks.hpp"
#include "tests/inputs/fixtures.hpp"
#include "tests/inputs/stored_graph.hpp"

namespace drover::testing {
namespace {

using Map = std::map<std::string, std::string>;
using Rows = std::map<std::string, std::vector<float>>;

std::string utf16(std::string_view ascii) {
  std::string text = "\xff\xfe";
  for (const char letter : ascii) text += {letter, '\0'};
  return text;
}

TEST_CASE("An edge list gives the same edges however it was saved") {
  Partitioning input;
  const std::string plain = "10,20\n20,30\n30,10\n";
  for (const std::string& bytes : Words{
           plain,
           "10\t20\r\n20\t30\r\n30\t10",
           "10;20\r20;30\r30;10\r",
           "  10   20\n20\t30 # a note\n30 10 {'weight': 2}\n",
           "10|20\n20|30\n30|10\n",
           "10 20 {'a': 1, 'b': 2}\n20 30 {'a': 1, 'b': 2}\n30 10 {'a': 1, 'b': 2}\n",
           "10 20 0,5\n20 30 1,5\n30 10 2,5\n",
           "src,dst,tags\n10,20,a;b\n20,30,c;d\n30,10,\"e;f\"\n",
           "\"a\" \"b\"\n\"1\" 10 20\n\"2\" 20 30\n\"3\" 30 10\n",
           "\xef\xbb\xbf\"from\",\"to\"\n\"10\",\"20\"\n\n,\n20, 30\n30,10\n",
           "% a comment\n# another, with a comma\n10,20\n# one more\n20,30\n30,10\n",
           "Friendships,,\nExported:,2026-01-05,\n,,\nuser,friend,\n10,20,\n20,30,\n30,10,\n",
           "sep=;\nA;B\n10;20\n20;30\n30;10\n",
           "My little graph\n10 20\n20 30\n30 10\n",
           "a,b\n10,20\na,b\n20,30\n30,10\n",
           "10,20,0.5\n20,30,1\n30,10,7\n",
           "Id,Target,Source,Note\n0,20,10,\"two\nlines, \"\"quoted\"\"\"\n1,30,20,\n2,10,30,x\n",
           ",0,1\n0,10,20\n1,20,30\n2,30,10\n",
           utf16("a\tb\r\n10\t20\r\n20\t30\r\n30\t10\r\n"),
           gzip("10,20\n") + gzip("20,30\n30,10\n"),
           zstd(plain),
           npy("<i8", "(2, 3)", raw<int64_t>({10, 20, 30, 20, 30, 10})),
           npy("<u2", "(3, 2)", raw<uint16_t>({10, 20, 20, 30, 30, 10})),
           gzip(npy("<f8", "(3, 2)", raw({10., 20., 30., 20., 30., 10.}), true)),
           npy(">i2", "(3, 2)", raw<uint8_t>({0, 10, 0, 20, 0, 20, 0, 30, 0, 30, 0, 10})),
           npz({{"src", npy("|u1", "(3,)", raw<uint8_t>({10, 20, 30}))},
                {"dst", npy("|S2", "(3,)", "203010")}}),
           parquet("FROM (VALUES (0.5, '20', 10), (1, '30', 20), (2, '10', 30)) t(w, dst, src)")}) {
    INFO(printable(bytes.substr(0, 200)));
    CHECK(input.graph({input.write("edges", bytes)}).edges == Lines{"10 20", "20 30", "30 10"});
  }
}

TEST_CASE("Shards are read from a folder or a glob, in numerical order") {
  Partitioning input;
  input.write("edges/part-0.csv", "from,to\n0,1\n");
  input.write("edges/part-1.csv.gz", gzip("1,2\n"));
  input.write("edges/part-2.csv", "");
  input.write("edges/day=2/part-3", parquet("SELECT 2 AS \"from\", 0 AS \"to\""));
  input.write("edges/_SUCCESS", "done");
  input.write("x-2.npy", npy("<f4", "(2, 1)", raw({0.F, 1.F})));
  input.write("x-10.npy", npy("<f2", "(1, 1)", raw<uint16_t>({0x4000})));
  const StoredGraph graph = input.graph({"edges", "--features", "x-*.npy"});
  CHECK(graph.edges == Lines{"0 1", "1 2", "2 0"});
  CHECK(graph.features == Rows{{"0", {0}}, {"1", {1}}, {"2", {2}}});
  input.write("mixed/train-0.csv", "0,1\n");
  input.write("mixed/test-0.csv", "1,2\n");
  CHECK_THAT(input.refusal({"mixed"}), has("do not look like shards of one table"));
  input.write("edges/part-4.csv", "id,label\n0,1\n");
  CHECK_THAT(input.refusal({"edges/part-*"}),
             has("part-4.csv") && has("not a shard of the same table"));
}

TEST_CASE("Ids are kept as they are written") {
  Partitioning input;
  input.write("e", "007,7\n7,7.0\n-1,99999999999999999999\n\" a, b \",Zo\xc3\xab\n\"#x\",NA\n");
  CHECK(input.graph({"e"}).edges ==
        Lines{"007 7", "7 7.0", "-1 99999999999999999999", " a, b  Zo\xc3\xab", "#x NA"});
  CHECK_THAT(input.said, has("\"007\" and 7 are different nodes"));
  input.write("e", "9007199254740993,5\n");
  CHECK(input.graph({"e"}).edges == Lines{"9007199254740993 5"});
}

TEST_CASE("A first row of words is data or a header by the evidence, and doubt is told") {
  Partitioning input;
  const auto count = [&](const std::string& text, const Words& flags = {}) {
    return input.graph(Words{input.write("e", text)} + flags).edges.size();
  };
  CHECK(count("alice,bob\nbob,carol\n") == 2);
  CHECK(count("user1,user2\nuser3,user4\n") == 2);
  CHECK(count("Source,Target\nalice,bob\n") == 1);
  CHECK_THAT(input.said, !has("first row"));
  CHECK(count("follower,followee\nu1,u2\nu2,u3\n") == 2);
  CHECK_THAT(input.said, has("e:1: the first row is taken for a header"));
  CHECK(count("fan,star\nalice,bob\n") == 2);
  CHECK_THAT(input.said, has("e:1: the first row is taken for data; --header edges"));
  CHECK(count("fan,star\nalice,bob\n", {"--header", "edges"}) == 1);
  CHECK(count("from,to\nalice,bob\n", {"--no-header", "edges"}) == 2);
  CHECK(count("a,b\n#tag,a\n") == 1);
  CHECK_THAT(input.said, has("e:2: \"#tag,a\" and lines like it are taken for comments"));
}

TEST_CASE("With --undirected each direction and each loop is stored once; otherwise edges stay") {
  Partitioning input;
  input.write("e", "1 2\n2 1\n1 2\n3 3\n3 3\n2 3\n");
  CHECK(input.graph({"e", "--undirected"}).edges == Lines{"1 2", "2 1", "3 3", "2 3", "3 2"});
  CHECK_THAT(input.said, has("6 edges, with 3 duplicates") && has("1 self-loop"));
  CHECK(input.graph({"e"}).edges == Lines{"1 2", "2 1", "1 2", "3 3", "3 3", "2 3"});
  CHECK_THAT(input.said, has("with 2 duplicates (kept)") && !has("almost no edge"));
  input.graph({input.write("e", "1 2\n2 3\n")});
  CHECK_THAT(input.said, has("almost no edge has its reverse"));
}

TEST_CASE("Features, labels and splits go to their nodes by id") {
  Partitioning input;
  input.write("e", "a,b\nb,c\n");
  input.write("nodes.csv",
              "id,x,kind,y\nc,3,\"big, red\",true\nlone,4,,0\na,1,small,1e-1\nb,2,small,+2\n");
  input.write("split/train.txt", "a\nc\n");
  input.write("split/val.txt", "node\nb\n");
  const StoredGraph graph = input.graph(
      {"e", "--features", "nodes.csv", "--labels", "nodes.csv:Kind", "--split", "split"});
  CHECK(graph.features == Rows{{"a", {1, 0.1F}}, {"b", {2, 2}}, {"c", {3, 1}}, {"lone", {4, 0}}});
  CHECK(graph.labels == Map{{"a", "small"}, {"b", "small"}, {"c", "big, red"}});
  CHECK(graph.splits == Map{{"a", "train"}, {"b", "valid"}, {"c", "train"}});
  CHECK_THAT(input.said, has("values in columns \"x\" and \"y\"") && has("1 isolated node"));

  input.write("f", parquet("FROM (VALUES ([1, 2.5], 'b'), ([3, 4], 'a')) t(embedding, node_id)"));
  CHECK(input.graph({"e", "--features", "f", "--missing-features", "zero"}).features ==
        Rows{{"a", {3, 4}}, {"b", {1, 2.5}}, {"c", {0, 0}}});
  CHECK_THAT(input.said, has("zeros for 1 node that f lacks"));
}

TEST_CASE("Features without ids, and a mask's column, go by position") {
  Partitioning input;
  input.write("mask", npy("|b1", "(3, 2)", raw<uint8_t>({1, 0, 0, 1, 0, 0})));
  const StoredGraph graph =
      input.graph({input.write("e", "2,0\n"), "--features", input.write("x", "0.5\n1.5\n2.5\n"),
                   "--id-column", "none", "--train", "mask:2"});
  CHECK(graph.features == Rows{{"0", {0.5}}, {"1", {1.5}}, {"2", {2.5}}});
  CHECK(graph.splits == Map{{"1", "train"}});
}

TEST_CASE("Labels are classes, names, quantities or several a node") {
  Partitioning input;
  input.write("e", "0,1\n1,2\n");
  const auto labels = [&](const std::string& bytes, const Words& flags = {}) {
    return input.graph(Words{"e", "--labels", input.write("y", bytes)} + flags).labels;
  };
  CHECK(labels("2,1.0\n0,0\n1,NA\n") == Map{{"0", "0"}, {"2", "1"}});
  CHECK(labels("class,id\nx,1\n") == Map{{"1", "x"}});
  CHECK(
      input.graph({"e", "--labels", input.write("y", "kind,paper\n1,2\n0,1\n") + ":kind"}).labels ==
      Map{{"2", "1"}, {"1", "0"}});
  CHECK(labels("1\n-1\n0\n") == Map{{"0", "1"}, {"2", "0"}});
  CHECK(labels("0,-1\n1,2020\n", {"--label-kind", "name"}) == Map{{"0", "-1"}, {"1", "2020"}});
  CHECK(labels("0,0.5\n2,-3\n", {"--label-kind", "value"}) == Map{{"0", "0.5"}, {"2", "-3"}});
  CHECK(labels(npy("|b1", "(3, 2)", raw<uint8_t>({1, 0, 1, 1, 0, 0}))) ==
        Map{{"0", "1 0"}, {"1", "1 1"}, {"2", "0 0"}});
  CHECK(labels(npy("<U1", "(3,)", raw<uint32_t>({'a', 0xe9, 0}))) ==
        Map{{"0", "a"}, {"1", "\xc3\xa9"}});
  CHECK(labels("0,1\n9,0\n").size() == 2);
  CHECK_THAT(input.said, has("y:2: node \"9\" has a label and is in no edge"));
  CHECK(labels("0,Cat\n1,dog\n2,cat\n") == Map{{"0", "Cat"}, {"1", "dog"}, {"2", "cat"}});
  CHECK_THAT(input.said, has(R"(y:3: the labels "Cat" and "cat" differ only in case)"));
}

TEST_CASE("A drawn split has its shares of the labelled nodes, and follows the seed") {
  Partitioning input;
  std::string edges;
  std::string labels;
  for (int node = 0; node < 200; ++node) {
    edges += strf("{},{}\n", node, node / 2);
    if (node % 2 == 0) labels += strf("{},{}\n", node, node % 3);
  }
  const Words flags{input.write("e", edges), "--labels", input.write("y", labels), "--split-ratios",
                    "0.6,0.3,0.1"};
  const StoredGraph graph = input.graph(flags);
  std::map<std::string, int> sizes;
  for (const auto& [node, split] : graph.splits)
    sizes[split] += graph.labels.contains(node) ? 1 : 1000;
  CHECK(sizes == std::map<std::string, int>{{"train", 60}, {"valid", 30}, {"test", 10}});
  // Nor does it depend on the order of the rows, or on the parts.
  input.write("e", "199,150\n198,4\n" + edges);
  CHECK(input.graph(flags + Words{"--parts", "3"}).splits == graph.splits);
  CHECK(input.graph(flags + Words{"--seed", "1"}).splits != graph.splits);
}

TEST_CASE("Three columns are triples where the rows show it, and --columns settles the rest") {
  Partitioning input;
  const Lines triples{"a likes b", "b knows c", "c likes a"};
  CHECK(input.graph({input.write("e", "a likes b\nb knows c\nc likes a\n")}).edges == triples);
  CHECK(input.graph({input.write("e", "Tail,Head,Relation\nb,a,likes\nc,b,knows\na,c,likes\n")})
            .edges == triples);
  CHECK(input.graph({input.write("e", "a b likes\nb c knows\nc a likes\n")}).edges ==
        Lines{"a b", "b c", "c a"});
  CHECK_THAT(input.said, has("not column 3 (see --columns)"));
  CHECK(input.graph({"e", "--columns", "1,3,2"}).edges == triples);
  CHECK_THAT(input.refusal({input.write("e", "a b c\nd e f\n")}),
             has("--columns 1,2 or --columns 1,2,3"));
}

TEST_CASE("Bad input is refused with its file, its line, its cause and the way out") {
  const Partitioning input;
  input.write("e", "0,1\n1,2\n");
  input.write("train", "0\n1\n");
  const Words edges{"bad"};
  const Words features{"e", "--features", "bad"};
  const Words labels{"e", "--labels", "bad"};
  const Words split{"e", "--train", "train", "--test", "bad"};
  const std::string packed = gzip(std::string(1000, '\n') + "0,1\n");
  const std::string archive = npz({{"edge_index", npy("<i8", "(2, 1)", raw<int64_t>({0, 1}))}});
  const std::string table = parquet("SELECT 1 AS a, 2 AS b");
  for (const auto& [arguments, bytes, message] :
       std::vector<std::tuple<Words, std::string, std::string>>{
           {edges, "0,1\n1,2\n3\n", "bad:3: the row has 1 column, and should have 2"},
           {edges, "0,1\n\n1,2,3\n4,5\n", "bad:3: the row has 3 columns"},
           {edges, "0,1\n,2\n", "bad:2: the node id in column 1 is missing"},
           {edges, "0,1\n#REF!,2\n", "bad:2: the node id in column 1 is a spreadsheet's error"},
           {edges, "0,1\n\"1,2\n2,3\n", "bad:2: a quote in this row is never closed"},
           {edges, "0,1\n1," + std::string(70'000, 'x'),
            "bad:2: the node id in column 2 is longer"},
           {edges, std::string(65 << 20, 'x'), "bad:1: the row is longer than 64 MiB"},
           {edges, "1" + std::string(1'100'000, ',') + "\n",
            "bad:1: the row has more than 1,048,578"},
           {edges, std::string("0,1\n\0\1", 6), "bad:2: this is not a text file"},
           {edges, "", "bad has no edges"},
           {edges, "0 1 2 3\n1 2 3 0\n", "save its transpose"},
           {edges, "1 0 2\n3 0 4\n5 0 6\n", "--columns 1,2 or --columns 1,2,3"},
           {features, "0.5 1\n1.5 1\n2.5 1\n", "bad:1: node \"0.5\" looks more like a feature"},
           {split, "id,train_mask\n2,1\n", "the ids of its nodes alone"},
           {edges, packed.substr(0, packed.size() - 3), "bad: the gzip data is cut short"},
           {edges, packed.substr(0, packed.size() - 8) + "12345678",
            "bad: the gzip data is damaged"},
           {edges, zstd("0,1\n1,2\n").substr(0, 12), "bad: the zstd data is cut short"},
           {edges, archive.substr(0, archive.size() - 30), "bad: the archive is cut short"},
           {edges, table.substr(0, table.size() - 9), "bad: the Parquet file is cut short"},
           {edges, gzip(std::string(257, 'x') + "ustar" + std::string(300, 0)),
            "tar archive; unpack"},
           {edges, npy("<i8", "(9, 2)", "12345678"), "promises 144 bytes of data, and there are 8"},
           {edges, npy("<i8", "(4000000000000, 2)", ""), "the limits are 2^40 rows"},
           {edges, npy("|O", "(3, 2)", ""), "pickled Python objects"},
           {edges, npy("|u1", "(2, 2)", "0123"), "--columns 1,2 takes each row for an edge"},
           {edges, "%%MatrixMarket matrix coordinate pattern general\n9999999999 9999999999 1\n",
            "bad:2: a graph has at most 4,294,967,294 nodes"},
           {features, "0,1\n1,nan\n2,1\n",
            "bad:2: the feature in column 2 is \"nan\"; --missing-features"},
           {features, "0;1,5\n1;2,5\n2;1\n",
            "bad:1: the feature in column 2 is \"1,5\"; write numbers"},
           {features, "0,1\n1,1e99\n2,1\n",
            "bad:2: the feature in column 2 is \"1e99\", which is not"},
           {features, "0,1\n1,1\n",
            "e:2: node \"2\" has no features: bad has 2 rows; --missing-features"},
           {features, "0,1\n1,1\n0,2\n", "bad:3: node \"0\" has had a row already"},
           {features, npy("<f4", "(3,)", raw({1.F, NAN, 1.F})),
            "bad: index 1: the feature in column 1"},
           {features, npy("<f4", "(2,)", raw({1.F, 1.F})), "e:2: node \"2\" has no features"},
           {labels, "0,1\n1,0.5\n",
            "bad:2: the label \"0.5\" is not a whole number; --label-kind value"},
           {labels, "0,1\n1,2\n2,x\n", "bad:3: the label \"x\" is a name, and others are not"},
           {labels, "0,a\n0,b\n", "bad:2: node \"0\" has the label \"a\" already"},
           {labels, "id,a,b\n0,1,2\n", "name one, as in --labels bad:3"},
           {split, "2\n1\n", "bad:2: node \"1\" is already in the train split"},
           {split, "2\n02\n", "bad:2: there is no node \"02\""}}) {
    input.write("bad", bytes);
    CHECK_THAT(input.refusal(arguments), has(message));
  }
}

}  // namespace
}  // namespace drover::testing
