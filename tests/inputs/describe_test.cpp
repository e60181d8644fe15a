// What `drover describe` proposes, and that `drover partition` takes it.

#include "tests/harness/checks.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/inputs/fixtures.hpp"
#include "tests/inputs/stored_edges.hpp"

namespace drover::testing {
namespace {

struct Describing : Partitioning {
  /// Also writes it to g.toml.
  std::string propose(const Words& tables) const {
    const Outcome outcome =
        Program({.argv = Words{built("drover"), "describe"} + tables, .directory = files.path()})
            .wait();
    INFO(outcome.err);
    REQUIRE(outcome.code == 0);
    write("g.toml", outcome.out);
    return outcome.out;
  }
};

TEST_CASE("The proposals for payments and MovieLens partition as they are, as do the examples") {
  need(path_exists(real_data("payments")), "the real graphs");
  Describing input;
  for (const char* folder : {"payments", "movielens-small"}) {
    for (const std::string& name : list_directory(real_data(folder)))
      fs::create_symlink(fs::path(real_data(folder)) / name, input.files.path(name));
  }
  const auto summary = [&](const std::string& file) {
    const Outcome outcome = input.run({file, "--split-by-time", "0.8,0.1,0.1", "--parts", "1"});
    return outcome.err + outcome.out;
  };
  const auto example = [&](const std::string& name) {
    return input.write(name, read_file(source_path("configs/tables/" + name)));
  };
  CHECK_THAT(input.propose({"truth_tomorrow.csv", "transactions_tomorrow.csv", "transactions.csv",
                            "customers.csv", "devices.csv", "merchants.csv"}),
             has("labels = \"is_fraud\"") && has("time = \"ts\"") && !has("features.is_fraud") &&
                 has("features.memo = \"text\"") && has("features.signup = \"date\""));
  for (const std::string& file : {std::string("g.toml"), example("payments.graph.toml")})
    CHECK_THAT(summary(file),
               has("edges     88,558") && has("24,002 train, 3,001 valid, 3,000 test"));
  CHECK_THAT(input.propose({"movies.csv", "ratings.csv"}), has("source = \"user\"") &&
                                                               has("label_kind = \"value\"") &&
                                                               has("genres = \"categories\""));
  for (const std::string& file : {std::string("g.toml"), example("movielens.graph.toml")})
    CHECK_THAT(summary(file),
               has("user: 610 nodes") && has("80,669 train, 10,083 valid, 10,084 test"));
}

TEST_CASE("A proposal finds ends by their values, a file of labels, and Parquet's kinds") {
  Describing input;
  input.write("persons.parquet",
              parquet("SELECT i AS id, [i / 2, 1] AS face, range(i + 1) AS clubs, "
                      "DATE '2000-01-01' + i::INT AS born FROM range(5) t(i)"));
  input.write("labels.csv", "person_id,label\n0,a\n3,b\n");
  input.write("follows.csv", "to,from,weight\n1,0,0.5\n1,2,2\n");
  CHECK_THAT(input.propose({"persons.parquet", "labels.csv", "follows.csv"}),
             has("face = \"vector\"") && has("clubs = \"categories\"") && has("born = \"date\"") &&
                 has("weight = \"weight\""));
  const StoredGraph found = input.graph({"g.toml"});
  CHECK(found.edges == Lines{"0 1", "2 1"});
  CHECK(found.labels == std::map<std::string, std::string>{{"0", "a"}, {"3", "b"}});
}

TEST_CASE(
    "What may be a label, or may come from the future, is no feature until the user says so") {
  const Describing input;
  input.write("loans.csv",
              "loan_id,bank_id,created,repaid_on,is_flagged,defaulted,amount\n"
              "a,1,01/02/2025,2025-05-01,0,0,1.5\nb,1,02/02/2025,2025-06-01,1,1,2.5\n");
  const std::string text = input.propose({"loans.csv"});
  CHECK_THAT(text, has("labels = \"defaulted\"") && has("\n# features.is_flagged") &&
                       has("\n# features.repaid_on") && has("\nfeatures.amount") &&
                       has("# date_format.created = \"%d/%m/%Y\""));
  CHECK_THAT(input.refusal({"g.toml"}), has("loans.csv:2") && has("date_format"));
  input.write("g.toml", text + "[nodes.loan.date_format]\ncreated = '%d/%m/%Y'");
  CHECK(input.run({"g.toml"}).code == 0);

  input.write("papers.csv", "paper_id,author_id,year,topic\np,1,1999,ai\nq,1,2005,db\n");
  CHECK_THAT(input.propose({"papers.csv"}),
             has("no column looks like a label") && has("\n# features.topic"));
}

TEST_CASE("Names in a proposal cannot command a terminal, or add keys") {
  Describing input;
  input.write(
      "items.csv",
      "item_id,shop_id,\"a\nfile = 'x'\",\x1b[2J\xc2\x9b\xe2\x80\xae,\xff,\"is \"\"\x07\nfake\"\n"
      "a,1,1.5,2.5,3.5,0\nb,1,2.5,0.5,1.5,1\n");
  const std::string text = input.propose({"items.csv"});
  for (const std::string_view line : lines(text)) CHECK(printable(line) == line);
  const StoredGraph found = input.graph({"g.toml"});
  CHECK((found.features.at("item/a").size() == 3 && found.labels.empty()));
}

}  // namespace
}  // namespace drover::testing
