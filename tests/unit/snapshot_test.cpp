#include "launcher/workspace/snapshot.hpp"

#include <random>

#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

using namespace launcher;

/// Its files and links, in order.
Words files_in(const SnapshotSource& source) {
  Words names;
  for (const protocol::SnapshotEntry& entry : take_snapshot(source).entries) {
    if (entry.kind != protocol::SnapshotEntry::Kind::directory) names.push_back(entry.name);
  }
  return names;
}

TEST_CASE("A snapshot leaves out just what git ignores") {
  need(tool("git").has_value(), "git");
  const TemporaryDirectory files;
  for (const char* folder : {"", "a/", "a/b/", "a/b/data/", "data/", "b c/"}) {
    for (const char* name : {"x.py", "y.csv", ".hidden", "#z", "!z", "end ", "datas", "[k]"})
      files.write(strf("{}{}", folder, name), "");
  }
  must_run({"git", "init", "--quiet", files.path()});
  const Words patterns{"*.csv",  "!y.csv",  "data",       "data/", "/data", "a/b",
                       "a/**",   "**/b",    "a/**/x.py",  "!a/b/", "*",     "!*/",
                       "?.py",   "[x-y].*", "[!x]*",      "\\#z",  "#z",    "\\!z",
                       "end\\ ", "x.py   ", "b c/",       "/*",    "!/a",   "a/*/data",
                       "**",     "d*a/**/", "\\[k]",      ".*",    "/",     "!",
                       "b/data", "x.py\r",  "**/data/**", "!*.py", "a**"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases each time.
  for (int round = 0; round < 300; ++round) {
    std::string shown;
    for (const char* file : {".gitignore", "a/.gitignore"}) {
      std::string text;
      for (size_t line = random() % 4; line > 0; --line)
        text += patterns[random() % patterns.size()] + "\n";
      files.write(file, text);
      shown += strf("{}:\n{}", file, text);
    }
    INFO(shown);
    const std::string folder = round % 3 == 0 ? files.path("a") : files.path();
    const std::string listing = must_run(
        {"git", "-C", folder, "ls-files", "--others", "--exclude-per-directory=.gitignore"});
    Words expected;
    for (const std::string_view name : lines(listing)) expected.emplace_back(name);
    std::ranges::sort(expected);
    // A workspace is sent even if its repository ignores it as a whole.
    if (expected.empty() && folder != files.path()) continue;
    REQUIRE(files_in({.directory = folder}) == expected);
  }
}

TEST_CASE("A snapshot has the scripts that the job names, and no key, result or repository") {
  const TemporaryDirectory files;
  for (const char* name : {".git/HEAD", ".ssh/config", "out/model", "old.py"})
    files.write(name, "");
  files.write(".droverignore", "\xef\xbb\xbf*.py\r\n");
  files.write("server.pem",
              strf("-----BEGIN CERTIFICATE-----\n-----BEGIN {} KEY-----\n", "PRIVATE"));
  const std::string key = strf("-----BEGIN {0} KEY-----\nAAAA\n-----END {0} KEY-----\n", "PRIVATE");
  files.write("exported.pem", "Bag Attributes\n" + key);
  files.write("account.json", strf(R"({{"private_key": "{}"}})", lines(key)[0]));
  files.write("run.py", strf("SAMPLE = '''\n{}'''\n", key));
  files.write("ca.pem", "-----BEGIN CERTIFICATE-----\n");
  fs::create_symlink("ca.pem", files.path("link"));
  CHECK(files_in({.directory = files.path(),
                  .excluded = {files.path("out")},
                  .included = {files.path("run.py")}}) ==
        Words{".droverignore", "ca.pem", "link", "run.py"});
}

TEST_CASE("A snapshot has what .droverignore brings back, and folders beside it that it links to") {
  const TemporaryDirectory files;
  for (const char* name :
       {"w/data/small.csv", "w/data/large.csv", "w/data/deep/a", "w/secret", "common/lib/util.py"})
    files.write(name, "");
  files.write("w/.git/info/exclude", "secret\n.*\n");
  files.write("w/.gitignore", "data/\n");
  files.write("w/.droverignore", "!data/small.csv\n");
  fs::create_symlink("../common/lib", files.path("w/lib"));
  fs::create_symlink("..", files.path("w/up"));
  fs::create_symlink(files.path("common"), files.path("w/mounted"));
  CHECK(files_in({.directory = files.path("w")}) ==
        Words{"data/small.csv", "lib/util.py", "mounted", "up"});
}

TEST_CASE("A workspace with too many files is refused, and the fullest folder is named") {
  const TemporaryDirectory files;
  const std::string first = files.write("venv/0", "");
  for (size_t file = 1; file <= Snapshot::most_files; ++file)
    fs::create_hard_link(first, files.path(strf("venv/{}", file)));
  CHECK_THROWS_WITH(take_snapshot({.directory = files.path()}), has("the most are in venv ("));
}

}  // namespace
}  // namespace drover::testing
