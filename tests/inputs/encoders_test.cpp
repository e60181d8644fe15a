// Columns of numbers, categories, dates, text and vectors, and the spellings of dates.

#include <catch2/matchers/catch_matchers.hpp>

#include <cmath>

#include "base/error.hpp"
#include "dist-runtime/graph/features_json.hpp"
#include "dist-runtime/prepare/encode/table_encoder.hpp"
#include "dist-runtime/prepare/ingest/date_column.hpp"
#include "dist-runtime/prepare/ingest/sources.hpp"
#include "tests/harness/checks.hpp"
#include "tests/inputs/fixtures.hpp"
#include "tests/inputs/stored_edges.hpp"

namespace drover::testing {
namespace {

using Floats = std::vector<float>;

/// A table whose column "x" has these values.
struct OneColumn {
  explicit OneColumn(const Words& values) : count(values.size()) {
    std::string text = "x\tend\n";
    for (const std::string& value : values) text += value + "\t0\n";
    table = prepare::Sources{.options = options, .workspace = workspace}.open(
        files.write("t.tsv", text),
        {.text = {.separator = '\t', .header = true, .known_names = {"x"}}});
  }

  /// Fits on the first `training` rows, and encodes all.
  std::vector<Floats> encode(const std::string& kind, size_t training = SIZE_MAX) {
    prepare::TableEncoder encoder(table, {.features = {{.column = {.name = "x"}, .kind = kind}}});
    size_t row = 0;
    encoder.fit(count, [&] { return row++ < training; });
    fitted = must(encoder.features().columns[0].encoder);
    std::vector<Floats> rows;
    encoder.encode(count, workspace,
                   [&](auto features) { rows.emplace_back(features.begin(), features.end()); });
    return rows;
  }

  /// Each date as Drover prints it, or in the end why one was refused.
  Words dates(const std::string& format = "") const {
    prepare::DateColumn column(table, 0, format);
    Words found;
    try {
      for (const auto rows = table.open(); rows->next();)
        found.push_back(prepare::format_date(column.read_time(*rows)));
    } catch (const Error& error) {
      found.emplace_back(error.what());
    }
    return found;
  }

  TemporaryDirectory files;
  prepare::InputOptions options;
  prepare::Workspace workspace{files.path(), gib};
  size_t count;
  prepare::TableSource table;
  graph::Encoder fitted;
};

TEST_CASE("The usual spellings of one moment, with or without zones, give one time") {
  const Words spellings{"2025-01-31 13:05:00",
                        "2025-01-31T13:05Z",
                        "2025-01-31T14:05:00.000+01:00",
                        "2025-01-31 07:35:00-0530",
                        "2025-02-01 00:05:00+11",
                        "2025/1/31 13:05:00 UTC",
                        "20250131T130500Z",
                        "31.01.2025 13:05",
                        "31/01/2025 1:05:00 PM",
                        "Jan 31, 2025 1:05 pm",
                        "31-JAN-2025 13:05:00",
                        "January 31st, 2025 at 13:05",
                        "Fri, 31 Jan 2025 13:05:00 GMT",
                        "Fri Jan 31 13:05:00 +0000 2025",
                        "31/Jan/2025:14:05:00 +0100",
                        "2025-01-31 14:05:00 +0100 CET",
                        "2025-01-31T14:05+01:00[Europe/Paris]",
                        "1738328700",
                        "1738328700.0",
                        "1738328700000",
                        "1738328700000000",
                        "1738328700000000000",
                        "1.7383287e9"};
  CHECK(OneColumn(spellings).dates() == Words(spellings.size(), "2025-01-31 13:05:00"));
  CHECK(OneColumn(
            {"20250131", "19991231", "1969-12-31 23:59:59.5", "12/1/2025 12:00 AM", "1/13/2025"})
            .dates() == Words{"2025-01-31 00:00:00", "1999-12-31 00:00:00",
                              "1969-12-31 23:59:59.500000", "2025-12-01 00:00:00",
                              "2025-01-13 00:00:00"});
}

TEST_CASE(
    "A date that cannot be read, or could be read two ways, is refused until its format is "
    "stated") {
  for (const char* date : {"2025-02-30", "2025-01-31 25:00", "31/01/25", "2025-01-31 13:05 CST",
                           "soon", "13:05", "2025-01-31 13:05+99", "1e30"}) {
    CHECK_THAT(OneColumn({"2025-01-01", date}).dates().back(),
               has("t.tsv:3: the date") && has("date_format"));
  }
  const OneColumn two_way({"01/01/2025", "01/02/2025"});
  CHECK_THAT(two_way.dates().back(), has("t.tsv:3") && has("\"%d/%m/%Y\" or \"%m/%d/%Y\""));
  CHECK(two_way.dates("%d/%m/%Y").back() == "2025-02-01 00:00:00");
  CHECK_THAT(two_way.dates("%d/%m/%y").back(), has("does not match"));
  CHECK_THAT(OneColumn({"13/01/2025", "01/13/2025"}).dates().back(), has("write them alike"));
  CHECK(OneColumn({"31.01.25 14h05m00.25 +0100"}).dates("%d.%m.%y %Hh%Mm%S.%f %z") ==
        Words{"2025-01-31 13:05:00.250000"});

  CHECK(OneColumn({"45688"}).dates() == Words{"1970-01-01 12:41:28"});
  CHECK_THAT(OneColumn({"2025-01-01", "45688"}).dates().back(), has("write them alike"));
  CHECK_THROWS_WITH(OneColumn({"45688"}).encode("date"), has("a spreadsheet's day"));
  const OneColumn births({"946684800000", "86400000"});
  CHECK_THAT(births.dates().back(), has("several units") && has("unix_ms"));
  CHECK(births.dates("unix_ms").back() == "1970-01-02 00:00:00");
}

TEST_CASE(
    "Numbers are scaled by the training rows alone, whatever their tail, and gaps are flagged") {
  Words values{"", "1e15"};
  for (int row = 0; row < 6000; ++row) values.push_back(strf("{}", std::exp(row / 600.0)));
  OneColumn column(values);
  const std::vector<Floats> rows = column.encode("number");
  CHECK(rows[0] == Floats{0, 1});
  CHECK((rows[1][0] > 3 && rows[1][0] <= 10 && rows[1][1] == 0));
  CHECK((rows[1500][0] < -0.5 && std::abs(rows[3000][0]) < 0.1 && rows[4500][0] > 0.5));

  std::ranges::reverse(values);
  values.emplace_back("-1e9");
  OneColumn reversed(values);
  reversed.encode("number", values.size() - 1);
  CHECK(reversed.fitted == column.fitted);
  CHECK(OneColumn({"1000000001", "1000000003", "True"}).encode("number", 2) ==
        std::vector<Floats>{{-1}, {1}, {-10}});
  CHECK_THROWS_WITH(OneColumn({"1", "1,5"}).encode("number"),
                    has("t.tsv:3") && has("decimal point"));
}

TEST_CASE(
    "Few categories get a feature each, in which NA is not a gap, and an unseen one gets none") {
  CHECK(OneColumn({"NA", "", "DE", "NA", "FR"}).encode("category", 4) ==
        std::vector<Floats>{{0, 0, 1}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {0, 0, 0}});
  CHECK(OneColumn({"a|b", "['b', 'c']", "", "c; a; new"}).encode("categories", 3) ==
        std::vector<Floats>{{1, 1, 0}, {0, 1, 1}, {0, 0, 0}, {1, 0, 1}});
}

TEST_CASE(
    "Among very many categories the frequent get a feature, and the others differ by their "
    "hashes") {
  Words values;
  for (int row = 0; row < 20000; ++row)
    values.push_back(row % 20 == 0 ? strf("common{}", row % 3) : strf("rare{}", row));
  OneColumn column(values);
  const std::vector<Floats> rows = column.encode("category");
  CHECK(column.fitted.values == Words{"common0", "common1", "common2"});
  CHECK(rows[0].size() < 64);
  CHECK(std::set(rows.begin(), rows.end()).size() > 18900);
  std::ranges::sort(values);
  OneColumn sorted(values);
  sorted.encode("category");
  CHECK(sorted.fitted == column.fitted);
}

TEST_CASE("A date long after training looks like the last weeks' at the same hour and weekday") {
  const std::vector<Floats> rows =
      OneColumn({"2025-01-01 09:00", "2025-03-03 03:00", "2045-03-06 03:00", "2045-03-06 15:00"})
          .encode("date", 2);
  for (size_t at = 0; at < rows[1].size(); ++at) CHECK(std::abs(rows[1][at] - rows[2][at]) < 1e-4);
  CHECK(rows[2] != rows[3]);
}

TEST_CASE("Text is a bag of words, and a vector keeps its length") {
  const std::vector<Floats> rows =
      OneColumn({"Urgent, gift!", "gift urgent", "rent", ""}).encode("text");
  CHECK((rows[0] == rows[1] && rows[0] != rows[2] && rows[3] == Floats(rows[0].size())));
  CHECK(OneColumn({"", "[1, 2]", "0.5 -1"}).encode("vector") ==
        std::vector<Floats>{{0, 0, 1}, {1, 2, 0}, {0.5, -1, 0}});
  CHECK_THROWS_WITH(OneColumn({"[1, 2]", "[1]"}).encode("vector"),
                    has("t.tsv:3") && has("should have 2"));
}

struct Orders : Partitioning {
  std::string describe(const std::string& file, const std::string& more = "") const {
    return write("g.toml", strf(R"([nodes.shop]
[nodes.order]
file = {}
time = "ts"
labels = "late"
references = {{ shop = "shop" }}
features = {{ ts = "date", total = "number", tags = "categories", paid = "category"{} }}
)",
                                file, more));
  }

  const std::string history = write("history.csv",
                                    "order_id,shop,ts,total,tags,paid,late\n"
                                    "1,s,2025-01-01 10:00:00,1.5,1|2,True,0\n"
                                    "2,t,2025-01-02 00:00:00,,3,False,1\n"
                                    "3,s,2025-01-03 12:30:00,4,,True,1\n");
};

TEST_CASE("Parquet's timestamps, lists and booleans give the features that CSV's do") {
  Orders input;
  const StoredGraph expected = input.graph({input.describe("'history.csv'")});
  for (const char* type : {"TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_NS"}) {
    input.write("orders.parquet", parquet(strf("SELECT order_id, shop, ts::TIMESTAMP::{} AS ts, "
                                               "total, string_split(tags, '|')::INT[] AS "
                                               "tags, paid, late FROM read_csv('{}')",
                                               type, input.history)));
    CHECK(input.graph({input.describe("'orders.parquet'")}).features == expected.features);
  }
}

TEST_CASE(
    "With --like, new rows without labels get the model's encoders, and old rows do not change") {
  Orders input;
  const StoredGraph trained =
      input.graph({input.describe("'history.csv'"), "--split-by-time", "0.67,0,0.33"});
  const graph::Manifest manifest = graph::load_manifest(input.files.path("out"));
  input.write("job/model.json",
              dump({{"node_types", {"order", "shop"}},
                    {"columns", {manifest.node_types[0].features[0].columns, Json::array()}}}));
  input.write("history_new.csv", "shop,order_id,ts,total,tags,paid\nu,4,2025-02-01,900,9,True\n");
  for (const char* files : {"['history.csv', 'history_new.csv']", "'history*.csv'"}) {
    StoredGraph scored = input.graph({input.describe(files), "--like", "job"});
    CHECK(scored.features.erase("order/4") == 1);
    CHECK((scored.features == trained.features && scored.labels == trained.labels));
    CHECK_THAT(input.said, !has("warning"));
  }
  CHECK(input.graph({input.describe("'history_new.csv'"), "--like=job"}).labels.empty());
  CHECK_THAT(input.refusal({input.describe("'history_new.csv'")}),
             has("no column \"late\"") && has("--like"));
  CHECK_THAT(input.refusal({input.describe("'history.csv'", ", shop = 'text'"), "--like", "job"}),
             has("trained without the column \"shop\""));
  input.write("history_new.csv", "order_id,shop,ts,tags,paid\n4,u,2025-02-01,9,True\n");
  CHECK_THAT(input.refusal({input.describe("'history*.csv'"), "--like", "job"}),
             has("history_new.csv lacks the column \"total\""));
}

TEST_CASE("With --like, a column in another unit or another spelling gets a warning") {
  const auto warning = [](const std::string& kind, const Words& training, const Words& later) {
    OneColumn model(training);
    model.encode(kind);
    const OneColumn column(later);
    prepare::TableEncoder encoder(column.table,
                                  {.features = {{.column = {.name = "x"}, .kind = kind}}});
    const std::array columns{graph::FeatureColumn{
        .name = "x", .width = model.encode(kind)[0].size(), .encoder = model.fitted}};
    encoder.adopt(columns, "rows");
    std::string said;
    prepare::Workspace workspace(column.files.path(), gib,
                                 {.say = [&](const std::string& line) { said += line; }});
    encoder.encode(column.count, workspace, [](auto) {});
    return said;
  };
  const Words euros{"10", "12", "15", "20"};
  CHECK(warning("number", euros, {"11", "19", "900"}).empty());
  CHECK_THAT(warning("number", euros, {"1100", "1900"}),
             has("\"x\" are far outside those of training"));
  CHECK_THAT(warning("number", euros, {"", ""}), has("missing"));
  CHECK(warning("category", {"web", "shop"}, {"web", "web", "phone"}).empty());
  CHECK_THAT(warning("category", {"web", "shop"}, {"Web", "Shop"}), has("new to the model"));
}

TEST_CASE("A type without a split is fitted on its rows from before the end of training") {
  Partitioning input;
  input.write("n.csv", "id,ts,y\na,10,0\nb,20,1\nc,30,0\n");
  input.write("e.csv", "src,dst,ts,way\na,b,15,early\nb,c,25,late\n");
  input.graph({input.write("g.toml",
                           "[nodes.n]\nfile = 'n.csv'\ntime = 'ts'\nlabels = 'y'\n[[edges]]\n"
                           "file = 'e.csv'\ntime = 'ts'\nfeatures.way = 'category'"),
               "--split-by-time", "0.67,0,0.33"});
  const StoredEdges found(input.files.path("out"));
  CHECK(must(found.manifest.edge_types[0].features[0].columns[0].encoder).values == Words{"early"});
}

}  // namespace
}  // namespace drover::testing
