#include <thread>

#include "base/encoding.hpp"
#include "protocol/control.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/program.hpp"

namespace drover::testing {
namespace {

using namespace protocol;

TEST_CASE("Durations and sizes are read with their units, and shown as people say them") {
  CHECK(parse_duration("1h30m") == 90min);
  CHECK(parse_duration("1.5s") == 1500ms);
  CHECK(parse_size("1.5G") == 3 * gib / 2);
  CHECK(parse_size("2 GB") == 2'000'000'000U);
  for (const char* bad : {"", "10", "-1s", "s", "1x", "1e99h", "nans"}) {
    CHECK_FALSE(parse_duration(bad));
  }
  CHECK(format_duration(252.0) == "4m12s");
  CHECK(format_size(912 * mib) == "912 MiB");
  CHECK(format_count(12'000'000) == "12,000,000");
}

TEST_CASE("Text is made safe for a terminal and for a shell, and otherwise kept") {
  CHECK(printable("gr\xc3\xbcn\t\x1b[1;32mok\x1b[0m") == "gr\xc3\xbcn\tok");
  CHECK(printable("\x1b[2J\r\x07\xc2\x9b\xff") == R"(\x1b[2J\x0d\x07\xc2\x9b\xff)");
  const std::string awkward = "it's $HOME `x` \\ \"*\"\n;";
  CHECK(must_run({"sh", "-c", "printf %s " + shell_quote(awkward)}) == awkward);
  CHECK(decode_text(std::string_view("\xff\xfe"
                                     "a\0\r\0\n\0\xfc\0",
                                     10),
                    "file") == "a\n\xc3\xbc");
  CHECK_THROWS_WITH(decode_text("\xff\xfe\x01\xdc", "file"),
                    has("file: the text is not valid UTF-16"));
  CHECK_FALSE(is_utf8("\xed\xa0\x80"));
}

TEST_CASE("A program that cannot start says at which stage") {
  CHECK_THROWS_WITH(spawn({.argv = {"/bin/true"}, .directory = "/no/such/place"}),
                    has("cannot enter /no/such/place: no such file"));
  CHECK_THROWS_WITH(spawn({.argv = {"absent"}, .environment = {{"PATH", "/a:/b"}}}),
                    has("cannot find absent in PATH (/a:/b)"));
}

TEST_CASE("A file that is not committed leaves the old one, and nothing else") {
  const TemporaryDirectory files;
  const std::string path = files.write("result", "old");
  AtomicFile(path).write("half");
  CHECK(read_file(path) == "old");
  CHECK(list_directory(files.path()) == Words{"result"});
}

TEST_CASE("A tree is gone after two have removed it at once") {
  const TemporaryDirectory files;
  for (int round = 0; round < 30; ++round) {
    for (int file = 0; file < 40; ++file) files.write(strf("tree/{}/{}", file % 4, file), "");
    const std::jthread other([&] { remove_tree(files.path("tree")); });
    remove_tree(files.path("tree"));
    REQUIRE_FALSE(path_exists(files.path("tree")));
  }
}

TEST_CASE("Messages survive any cutting of their stream, with their raw bytes and their attempt") {
  const std::string raw("\xff\0\n", 3);
  const std::string wire =
      encode(Report(Output{.process = 3, .body = raw}), 2) + encode(Report(Started{.pid = 9}), 2);
  FrameReader reader;
  std::vector<Stamped<Report>> reports;
  for (const char byte : wire) {
    reader.feed({&byte, 1});
    if (auto frame = reader.next()) reports.push_back(decode_report(std::move(*frame)));
  }
  REQUIRE(reports.size() == 2);
  CHECK(reports[0].attempt == 2);
  CHECK(std::get<Output>(reports[0].message).body == raw);
  CHECK(std::get<Started>(reports[1].message).pid == 9);
  reader.feed("Welcome to the cluster\n");
  CHECK_THROWS(reader.next());
}

}  // namespace
}  // namespace drover::testing
