// The manual against the code.

#include <regex>
#include <set>

#include "base/enums.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "catalog/settings_text.hpp"
#include "launcher/config/config.hpp"
#include "protocol/cause.hpp"
#include "tests/cluster/drill.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

using namespace catalog;
using namespace launcher;
using namespace protocol;

using Names = std::set<std::string>;

/// The first group of each match, in each line.
Names matches(std::string_view text, const std::string& pattern) {
  const std::regex expression(pattern);
  Names found;
  for (const std::string_view line : lines(text)) {
    for (std::cregex_iterator match(line.begin(), line.end(), expression), end; match != end;
         ++match) {
      found.insert(match->str(1));
    }
  }
  return found;
}

/// What follows a heading, up to the next of any level.
std::string section_of(const std::string& page, const std::string& heading) {
  const std::string text = read_file(source_path(page));
  const size_t start = text.find("# " + heading + "\n");
  if (start == std::string::npos) fail("{} has no section {}", page, heading);
  return text.substr(start, text.find("\n#", start) - start);
}

std::vector<fs::path> manual_pages() {
  std::vector<fs::path> pages{source_path("README.md"), source_path("CONTRIBUTING.md"),
                              source_path("CHANGELOG.md")};
  for (const char* folder : {"docs", "man"}) {
    for (const std::string& name : list_directory(source_path(folder)))
      if (name.ends_with(".md")) pages.push_back(source_path(folder) / name);
  }
  return pages;
}

TEST_CASE("drover.toml(5) has an entry with a type and a default for every key, and for no other") {
  for (const auto& [section, keys] : section_keys()) {
    CAPTURE(section);
    const std::string text = section_of("man/drover.toml.5.md", strf("[{}]", section));
    const Names all(keys.begin(), keys.end());
    CHECK(matches(text, R"(\*\*([a-z_]+)\*\*)") == all);
    CHECK(matches(text, R"(^\*\*([a-z_]+)\*\* \(.+, (default .+|no default|required)\)$)") == all);
  }
}

TEST_CASE("drover.toml(5) has the entries of [train] that the table of settings gives") {
  INFO("`./dev manual` writes them");
  CHECK_THAT(section_of("man/drover.toml.5.md", "[train]") + "\n",
             Catch::Matchers::EndsWith("-->\n\n" + settings_for_manual()));
}

TEST_CASE("drover(1) has every command with an entry for each of its flags, and no other") {
  const Names commands = matches(must_run({built("drover"), "--help"}), "^  ([a-z]+)  ");
  CHECK(commands == matches(read_file(source_path("man/drover.1.md")), "^## drover ([a-z]+)"));
  for (const std::string& command : commands) {
    CAPTURE(command);
    Names flags = matches(must_run({built("drover"), command, "--help"}), "(--[a-z][a-z_-]*)");
    flags.erase("--help");
    CHECK(
        matches(
            section_of("man/drover.1.md", "drover " + command),
            R"(^`(?:-[a-z], )?(--[a-z][a-z_-]*)[^`]*` \((switch|repeatable|.+, (default|no default|required).*)\)$)") ==
        flags);
  }
}

TEST_CASE("drover-supervisor(8) has every command of the supervisor") {
  CHECK(matches(section_of("man/drover-supervisor.8.md", "COMMANDS"), R"(\*\*([a-z-]+)\*\*)") ==
        matches(run({built("drover-supervisor")}).err, "^  ([a-z-]+)"));
}

TEST_CASE("Troubleshooting has a section for every cause") {
  const Names sections =
      matches(read_file(source_path("docs/troubleshooting.md")), "^## `?([a-z-]+)`?$");
  for (const Cause cause : magic_enum::enum_values<Cause>()) {
    CAPTURE(cause);
    CHECK(sections.contains(std::string(name(cause))));
  }
}

TEST_CASE("docs/api.md shows the model of examples/gin as it is") {
  CHECK_THAT(read_file(source_path("docs/api.md")),
             has("```cpp\n" + read_file(source_path("examples/gin/gin.cpp")) + "```\n"));
}

TEST_CASE("Every link to a heading finds it") {
  for (const fs::path& page : manual_pages()) {
    for (const std::string& link : matches(read_file(page), R"(\]\(([^):]*#[^)]*)\))")) {
      CAPTURE(page, link);
      const auto pieces = split(link, '#');
      Names anchors;
      for (const std::string& heading : matches(
               read_file(pieces[0].empty() ? page : page.parent_path() / pieces[0]), "^#+ (.*)")) {
        std::string anchor = std::regex_replace(lowercase(heading), std::regex("[^a-z0-9_ -]"), "");
        std::ranges::replace(anchor, ' ', '-');
        anchors.insert(anchor);
      }
      CHECK(anchors.contains(std::string(pieces[1])));
    }
  }
}

TEST_CASE("Every key and every file that the documents name exists") {
  // In Python, `job` is what drover.init() returns.
  const auto job_attributes =
      matches(read_file(source_path("python/drover/job.py")), R"((?:def |self\.)([a-z][a-z_]*))");
  for (const fs::path& page : manual_pages()) {
    const std::string text = read_file(page);
    for (const std::string& link : matches(text, R"(\]\(([^):#]+)[)#])")) {
      CAPTURE(page, link);
      CHECK(path_exists(page.parent_path() / link));
    }
    for (const auto& [section, keys] : section_keys()) {
      for (const std::string& key :
           matches(text, strf(R"(`{}\.(?!toml|py|csv|dgl|json)([a-z_]+)[` ])", section))) {
        CAPTURE(page, section, key);
        const bool of_python =
            section == std::string_view("job") && std::ranges::count(job_attributes, key) > 0;
        CHECK((of_python || std::ranges::count(keys, key) == 1));
      }
    }
  }
}

}  // namespace
}  // namespace drover::testing
