// Which column is what. Each table is read rightly, or refused with the flag that settles it.

#include "tests/harness/checks.hpp"
#include "tests/inputs/fixtures.hpp"
#include "tests/inputs/stored_graph.hpp"

namespace drover::testing {
namespace {

using Map = std::map<std::string, std::string>;
using Rows = std::map<std::string, std::vector<float>>;

TEST_CASE("An edge's ends come from names that say so, wherever other columns stand") {
  Partitioning input;
  for (const char* text :
       {"~id,~from,~to\n1,10,20\n2,20,30\n", "_key,_from,_to\n1,10,20\n2,20,30\n",
        "_id,_start,_end,note\n1,10,20,a\n2,20,30,b\n",
        "who:START_ID(P),at,:END_ID(P)\n10,7,20\n20,8,30\n", "index,u,v\n0,10,20\n1,20,30\n",
        "id,person,friend\n1,10,20\n2,20,30\n",
        "timestamp,sender,amount,receiver\n5,10,1,20\n6,20,2,30\n",
        "target,src,dst\n1,10,20\n0,20,30\n", "subject,from,to\nhi,10,20\nre,20,30\n",
        "a,b,start_time,end_time\n10,20,1,2\n20,30,3,4\n", "10::20::5\n20::30::5\n",
        "2\n10 20\n20 30\n"}) {
    INFO(text);
    CHECK(input.graph({input.write("e", text), "--node-types", "node"}).edges ==
          Lines{"10 20", "20 30"});
  }
  CHECK(input.graph({input.write("e", ":TYPE,:END_ID,at,:START_ID\nOWNS,b,x,a\nUSES,c,y,a\n")})
            .edges == Lines{"a OWNS b", "a USES c"});
  CHECK(input.graph({input.write("train2id.txt", "2\n5 6 0\n6 7 1\n")}).edges ==
        Lines{"5 0 6", "6 1 7"});
}

TEST_CASE("What is not plainly a list of edges is refused, by its name or with --columns") {
  const Partitioning input;
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"order_id,user_id,item_id\n1,2,3\n", "--columns user_id,item_id"},
           {"from,to,source,target\n1,2,3,4\n", "more than one pair"},
           {"a,b,start,end\n1,2,3,4\n", "does not say which"},
           {"0,7,8\n1,7,9\n2,8,9\n", "--columns 2,3"},
           {"900,7,8\n905,7,9\n911,8,9\n", "--columns 2,3"},
           {"1,ann,bo\n2,bo,cy\n", "--columns 2,3"},
           {"id,label\n0,1\n1,0\n", "a table for --features or --labels"},
           {"id,target\n0,1\n1,0\n", "a table for --features or --labels"},
           {"0,0.5\n1,1.5\n", "look more like features"},
           {"0 1 1\n1 0 0\n1 0 0\n", "adjacency matrix"},
           {"1 2 3 4 5\n2 3 4 5\n3 4 5\n4 5\n", "adjacency list"},
           {"4 5\n0 1\n1 2\n2 3\n3 0\n0 2\n", "the numbers of nodes and edges"},
           {"3\n0 1\n1 2\n", "its first line promises 3 rows, and there are 2"},
           {"<?xml version=\"1.0\"?>\n<gexf>\n", "GEXF"},
           {"graph [\n  node [\n", "GML"},
           {"digraph G {\n a -> b;\n}\n", "DOT"},
           {"*Vertices 2\n1 a\n", "Pajek"},
           {"\x80\x04\x95", "a Python pickle"}}) {
    INFO(text);
    CHECK_THAT(input.refusal({input.write("e", text)}), has(message));
  }
}

TEST_CASE("Two kinds of node that share numbers are not merged") {
  Partitioning input;
  for (const std::string head :
       {"customer,sku\n", "reader_id,book_id\n", ":START_ID(User),:END_ID(Shop)\n",
        "% bip unweighted\n", "# UserId,MovieId\n"}) {
    INFO(head);
    input.write("e", head + "1,1\n2,1\n2,3\n");
    CHECK_THAT(input.refusal({"e"}), has("e:2: ") && has("--node-types"));
    CHECK(input.graph({"e", "--node-types", "a,b"}).edges ==
          Lines{"a/1 b/1", "a/2 b/1", "a/2 b/3"});
    CHECK(input.graph({"e", "--node-types", "a"}).part_of.size() == 3);
  }
  for (const std::string head :
       {"user1,user2\n", "paper_id,cited_paper_id\n", "user_id,friend_id\n", "# my graph\n"})
    CHECK(input.graph({input.write("e", head + "1,2\n2,3\n")}).part_of.size() == 3);
  // The types are matched with the header, in either order.
  CHECK(input.graph({input.write("e", "userId,movieId\n1,2\n"), "--node-types", "movie,user"})
            .edges == Lines{"movie/2 user/1"});
}

TEST_CASE("Row numbers are not taken for the ids beside them") {
  Partitioning input;
  input.write("e", "0,1\n1,2\n");
  const auto features = [&](const std::string& text) {
    return Words{"e", "--features", input.write("x", text)};
  };
  const Rows right{{"2", {0.5}}, {"0", {1.5}}, {"1", {2.5}}};
  for (const std::string head : {",user_id,f", "index,node,f", "Unnamed: 0,paperId,f"})
    CHECK(input.graph(features(head + "\n0,2,0.5\n1,0,1.5\n2,1,2.5\n")).features == right);
  for (const std::string head : {"id,user_id,f", ",user,f"}) {
    const Words flags = features(head + "\n0,2,0.5\n1,0,1.5\n2,1,2.5\n");
    CHECK_THAT(input.refusal(flags), has("or --id-column ") && has("x:user"));
    CHECK(input.graph(flags + Words{"--id-column", "2"}).features == right);
  }
}

TEST_CASE("Ids from 1 are not read against rows from 0") {
  Partitioning input;
  const Words flags{input.write("e", "1,2\n2,3\n"), "--features",
                    input.write("x", npy("<f4", "(3,)", raw({1.F, 2.F, 3.F})))};
  CHECK_THAT(input.refusal(flags), has("--first-id 1"));
  CHECK_THAT(input.refusal(flags + Words{"--missing-features", "zero"}), has("--first-id 1"));
  const StoredGraph graph =
      input.graph(flags + Words{"--first-id", "1", "--labels", input.write("y", "a\nb\na\n"),
                                "--no-header", "labels", "--train", input.write("m", "0\n1\n0\n")});
  CHECK(graph.features == Rows{{"1", {1}}, {"2", {2}}, {"3", {3}}});
  CHECK(graph.labels.at("2") == "b");
  CHECK(graph.splits == Map{{"2", "train"}});
  // Either the first row's node or the last one's is in no edge.
  input.write("e", "1,2\n");
  CHECK_THAT(input.refusal(flags), has("--first-id 1") && has("--first-id 0"));
  CHECK(input.graph(flags + Words{"--first-id", "0"}).features.at("1") == std::vector{2.F});
}

TEST_CASE("No label, mask, split or id becomes a feature, however its file is named") {
  Partitioning input;
  input.write("e", "a,b\nb,c\n");
  input.write("nodes/0.csv",
              "id,f,grade,is_train,testMask,shop_id,split\na,1,0,1,0,7,train\nb,2,1,0,1,7,test\nc,"
              "3,1,1,0,7,train\n");
  input.write("copy.csv", "id,grade\na,0\nb,1\nc,1\n");
  fs::create_symlink("nodes/0.csv", input.files.path("link"));
  for (const char* labels : {"nodes:grade", "./nodes/*:3", "link:grade", "copy.csv"}) {
    CHECK(input.graph({"e", "--features", "nodes/0.csv", "--labels", labels}).features ==
          Rows{{"a", {1}}, {"b", {2}}, {"c", {3}}});
    CHECK_THAT(input.said,
               has(R"(not columns "grade", "is_train", "testMask", "shop_id" and "split")") &&
                   has("classes   0: 1; 1: 2"));
  }
  CHECK_THAT(input.refusal({"e", "--features", "link:f,grade", "--labels", "nodes:grade"}),
             has("cannot be a feature too"));
  const Map splits{{"a", "train"}, {"b", "test"}, {"c", "train"}};
  CHECK(input.graph({"e", "--train", "link:is_train", "--test", "link:testMask"}).splits == splits);
  CHECK(input.graph({"e", "--train", "link:split", "--test", "link:split"}).splits == splits);
}

TEST_CASE("A mask may have any type, and a list of the ids 0 and 1 is none") {
  Partitioning input;
  input.write("e", "0,1\n1,2\n");
  for (const std::string& bytes :
       {npy("<i8", "(3,)", raw<int64_t>({1, 0, 1})), npy("<u2", "(3,)", raw<uint16_t>({1, 0, 1})),
        npy("<f4", "(3,)", raw({1.F, 0.F, 1.F})), std::string("True\nFalse\nTrue\n")}) {
    CHECK(input.graph({"e", "--train", input.write("m", bytes)}).splits ==
          Map{{"0", "train"}, {"2", "train"}});
  }
  CHECK(input.graph({"e", "--train", input.write("m", "1\n0\n")}).splits ==
        Map{{"0", "train"}, {"1", "train"}});
}

TEST_CASE("A text that may stand for no label is not made a class unasked") {
  Partitioning input;
  input.write("e", "0,1\n1,2\n");
  for (const auto& [text, gap] : {std::pair("0,none yet\n1,1\n2,2\n", "none yet"),
                                  {"0,NA\n1,EU\n2,US\n", "NA"},
                                  {"0,-1\n1,1\n2,1\n", "-1"}}) {
    const Words flags{"e", "--labels", input.write("y", text)};
    CHECK_THAT(input.refusal(flags), has("y:1: ") && has("--missing-label"));
    CHECK(input.graph(flags + Words{strf("--missing-label={}", gap)}).labels.size() == 2);
    CHECK(input.graph(flags + Words{"--label-kind", "name"}).labels.size() == 3);
  }
  CHECK(input.graph({"e", "--labels", input.write("y", "0,1\n1,2\n")}).labels ==
        Map{{"0", "1"}, {"1", "2"}});
  CHECK_THAT(input.said, has("2 classes"));
}

TEST_CASE("Vectors in one field, and Parquet's rarer types, are read as they were meant") {
  Partitioning input;
  input.write("e", "0,1\n");
  const Rows right{{"0", {1, 0, 2.5}}, {"1", {0, 3, 0}}};
  const auto spark = [](int type, const char* size, const char* indices, const char* values) {
    return strf(
        "{{'type': {}::TINYINT, 'size': {}::INT, 'indices': {}::INT[], 'values': {}::DOUBLE[]}}",
        type, size, indices, values);
  };
  for (const std::string& bytes :
       Words{"id\tv\n0\t1,0,2.5\n1\t0,3,0\n", "id,v\n0,\"[1. 0.\n 2.5]\"\n1,\"[0, 3, 0]\"\n",
             parquet(strf("SELECT 0::DECIMAL(38, 0) AS id, {} AS v UNION ALL SELECT 1, {}",
                          spark(1, "NULL", "NULL", "[1, 0, 2.5]"), spark(0, "3", "[1]", "[3]")))}) {
    CHECK(input.graph({"e", "--features", input.write("x", bytes)}).features == right);
  }
  CHECK_THAT(input.refusal({"e", "--features", input.write("x", "id\tv\n0\t1,0,2\n1\t0,3\n")}),
             has("x:3: the vector in column \"v\" has 2 values"));
  CHECK_THAT(input.refusal({"e", "--features", input.write("x", "id\tv\n0\t1,234,567\n1\t1\n")}),
             has("nothing between thousands"));
  CHECK(
      input
          .graph({input.write(
              "p",
              parquet("SELECT 9007199254740993::DECIMAL(38, 0) AS src, 5::DECIMAL(9, 0) AS dst"))})
          .edges == Lines{"9007199254740993 5"});
}

/// Twenty rows, for the nodes in an order that is not theirs.
std::string shuffled_rows(const std::function<std::string(int node, int row)>& text) {
  std::string rows;
  for (int row = 0; row < 20; ++row) rows += text(row * 7 % 20, row) + "\n";
  return rows;
}

TEST_CASE("Rows without ids are not matched with features that are in another order") {
  Partitioning input;
  input.write("e", "0,1\n");
  input.write("x", "id,f\n" + shuffled_rows([](int node, int) { return strf("{},0.5", node); }));
  input.write("y", shuffled_rows([](int, int row) { return strf("{}", row % 3); }));
  input.write("z",
              ",label\n" + shuffled_rows([](int, int row) { return strf("{},{}", row, row % 3); }));
  const Words flags{"e", "--features", "x"};
  CHECK_THAT(input.refusal(flags + Words{"--labels", "y"}), has("--first-id 0"));
  CHECK(input.graph(flags + Words{"--labels", "y", "--first-id", "0"}).labels.at("7") == "1");
  CHECK_THAT(input.refusal(flags + Words{"--labels", "z"}), has("--id-column z:1"));
  CHECK(input.graph(flags + Words{"--labels", "z", "--id-column", "z:1"}).labels.at("7") == "1");
  input.write("w", "id,degree,label\n0,1,0\n1,0,1\n");
  CHECK_THAT(input.refusal(flags + Words{"--labels", "w", "--id-column", "2"}), has("x:"));
}

TEST_CASE("A label is no feature under another name, nor with its type behind its name") {
  Partitioning input;
  input.write("e", "0,1\n");
  input.write("y", "id,label\n" +
                       shuffled_rows([](int node, int) { return strf("{},{}", node, node % 2); }));
  const std::string rows =
      shuffled_rows([](int node, int row) { return strf("{},{},0.5,{}", row, node, node % 2); });
  input.write("x", "X,id,size,fraud\n" + rows);
  CHECK_THAT(input.refusal({"e", "--features", "x", "--labels", "y"}),
             has("its label in column \"fraud\""));
  CHECK(input.graph({"e", "--features", "x:size,fraud", "--labels", "y"}).features.at("7") ==
        std::vector{.5F, 1.F});
  input.write("x", "X,id,debt,label\n" + shuffled_rows([](int node, int row) {
                     return strf("{0},{1},{2},{2}", row, node, node % 2);
                   }));
  CHECK(input.graph({"e", "--features", "x", "--labels", "x:label"}).features.at("7") ==
        std::vector{1.F});
  CHECK_THAT(input.said, has("its label in column \"debt\", which is a feature"));
  for (const char* header : {"X,id,size,label\n", "split:Int,id:ID,size:float,label:int\n"}) {
    input.write("x", header + rows);
    CHECK(input.graph({"e", "--features", "x", "--labels", "y"}).features.at("7") ==
          std::vector{.5F});
  }
}

TEST_CASE("Edges are read the way round that their names say, and not from an index") {
  Partitioning input;
  for (const char* header : {"to_user,from_user\n", "receiver,sender\n"})
    CHECK(input.graph({input.write("e", header + std::string("1,2\n"))}).edges == Lines{"2 1"});
  CHECK(
      input.graph({input.write("e", "movieId,userId\n1,2\n"), "--node-types", "user,item"}).edges ==
      Lines{"user/2 item/1"});
  CHECK(input.graph({input.write("e", "0,1\np1,p2\np2,p3\n")}).edges == Lines{"p1 p2", "p2 p3"});
  for (const std::string& text :
       Words{shuffled_rows(
                 [](int node, int row) { return strf("{},{},{}", node, row % 9, row * 5 % 8); }),
             shuffled_rows(
                 [](int, int row) { return strf("{},{},{}", row % 10, row * 2 % 9, row * 5 % 8); }),
             shuffled_rows([](int node, int) { return strf("{},{}", node % 2, 1 - node % 2); }),
             "edge_id,src,weight\n0,3,14\n1,2,3\n"}) {
    CHECK_THAT(input.refusal({input.write("e", text)}), has("--columns"));
  }
  for (const char* text :
       {"user_id:token\titem_id:token\n1\t2\n2\t3\n", "u,i,ts\n1,2,0\n2,3,1\n",
        "source,target,source_type,target_type\n1,2,user,item\n2,3,user,item\n"}) {
    CHECK_THAT(input.refusal({input.write("e", text)}), has("--node-types user,item"));
  }
  CHECK(input
            .graph({input.write("e",
                                "%%MatrixMarket matrix coordinate pattern general\n% kind: "
                                "bipartite graph\n2 2 1\n1 2\n")})
            .edges == Lines{"row/1 column/2"});
}

TEST_CASE("An edge's split may be a column, and negative examples are not taken for edges") {
  Partitioning input;
  for (const char* text :
       {"src,dst,split\n0,1,train\n1,2,val\n2,3,test\n",
        "a,b,train_mask,val_mask,test_mask\n0,1,1,0,0\n1,2,0,1,0\n2,3,0,0,1\n"}) {
    CHECK(input.graph({input.write("e", text)}).edges == Lines{"0 1", "valid: 1 2", "test: 2 3"});
    CHECK(input.graph({"e", "--split", "none"}).edges == Lines{"0 1", "1 2", "2 3"});
  }
  CHECK_THAT(input.refusal({input.write("e", "src,dst,split\n0,1,train\n0,1,test\n")}),
             has("e:2: this edge is in the test split too"));
  CHECK_THAT(input.refusal({input.write("e", "src,dst,split\n0,1,0\n")}), has("--split none"));
  input.write("s/train.csv", "src,dst,label\n0,1,1\n0,2,0\n");
  input.write("s/test.csv", "src,dst,label\n1,2,1\n");
  CHECK_THAT(input.refusal({"s"}), has("pairs that are not edges"));
}

TEST_CASE("Labels that would become one are refused") {
  Partitioning input;
  input.write("e", "0,1\n");
  CHECK_THAT(input.refusal({"e", "--labels", input.write("y", "0,01\n1,1\n")}),
             has("--label-kind name"));
  CHECK_THAT(input.refusal({"e", "--labels", input.write("y", "0,1700000001\n1,1700000020\n"),
                            "--label-kind", "value"}),
             has("subtract 1700000001"));
}

TEST_CASE("A Parquet file of many chunks is read to its end") {
  Partitioning input;
  const std::string bytes = parquet("SELECT range AS src, range + 1 AS dst FROM range(5000)");
  const Lines edges = input.graph({input.write("e", bytes)}).edges;
  CHECK(edges.size() == 5000);
  CHECK(edges.contains("4999 5000"));
}

TEST_CASE("An empty file of edges is refused, though the features say which nodes there are") {
  Partitioning input;
  input.write("x", "id,a\n0,1\n1,2\n");
  for (const char* text : {"", "src,dst\n"})
    CHECK_THAT(input.refusal({input.write("e", text), "--features", "x"}), has("e has no edges"));
}

TEST_CASE("Folders called KEY=VALUE are columns, and a table with a log is refused") {
  Partitioning input;
  input.write("e/relation=a%2Fb/day=1/0.parquet", parquet("SELECT 0 AS src, 1 AS dst"));
  input.write("e/relation=c/day=1/0.parquet", parquet("SELECT 1 AS src, 2 AS dst"));
  input.write("y/label=cat/0.csv", "id\n0\n2\n");
  input.write("y/label=dog/0.csv", "id\n1\n");
  for (const char* edges : {"e", "e/*/*/*.parquet"}) {
    const StoredGraph graph = input.graph({edges, "--labels", "y"});
    CHECK(graph.edges == Lines{"0 a/b 1", "1 c 2"});
    CHECK(graph.labels == Map{{"0", "cat"}, {"1", "dog"}, {"2", "cat"}});
  }
  input.write("e/_delta_log/0.json", "{}");
  for (const char* edges : {"e", "e/*/*/*.parquet"})
    CHECK_THAT(input.refusal({edges}), has("Delta Lake"));
}

TEST_CASE("The summary has every column, with ranges for long runs") {
  Partitioning input;
  std::string head = "id,p,q,r,s,t";
  std::string row = ",1,1,1,1,1";
  for (int column = 0; column < 50; ++column) {
    head += strf(",f{}", column);
    row += ",0.5";
  }
  input.graph({input.write("e", "0,1\n"), "--features",
               input.write("x", strf("{0},z\n0{1},1e9\n1{1},2e9\n", head, row))});
  CHECK_THAT(input.said, has(R"("p", "q", "r", "s", "t", "f0" to "f49" and "z")") &&
                             has("\"z\" is far from a scale of 1"));
}

}  // namespace
}  // namespace drover::testing
