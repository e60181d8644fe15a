#include "launcher/workspace/snapshot.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "launcher/workspace/ignore_rules.hpp"

namespace drover::launcher {
namespace {

using Kind = protocol::SnapshotEntry::Kind;

constexpr std::array<std::string_view, 5> never_sent{".git", ".ssh", ".gnupg", ".aws",
                                                     "__pycache__"};

bool is_private_key(std::string_view contents) {
  const auto opens_key = [](std::string_view line) {
    return (line.starts_with("-----BEGIN ") && contains(line, "PRIVATE KEY")) ||
           line.starts_with("PuTTY-User-Key-File");
  };
  // A cloud's service account.
  if (contents.starts_with('{') && contains(contents, "\"private_key\""))
    return contains(contents, "PRIVATE KEY-----");
  // A key may follow its certificate or a comment, but a program that only mentions one is no key.
  return (contents.starts_with("-----BEGIN ") || contents.starts_with("PuTTY") ||
          trim(contents).ends_with("-----")) &&
         std::ranges::any_of(lines(contents), opens_key);
}

/// The few largest of the amounts, each with its name.
std::string largest(const std::map<std::string, uint64_t>& amounts,
                    std::string (*format)(uint64_t)) {
  std::vector<std::pair<std::string, uint64_t>> sorted(amounts.begin(), amounts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, uint64_t>::second);
  std::vector<std::string> items;
  for (const auto& [name, amount] : sorted | std::views::take(5))
    items.push_back(strf("{} ({})", name, format(amount)));
  return listed(items);
}

/// Lists what a snapshot holds, without reading the files.
class WorkspaceWalk {
 public:
  explicit WorkspaceWalk(const SnapshotSource& source) : source_(source), root_(source.directory) {
    if (!source.is_snapshot) read_rules_above();
    walk(root_);
    for (const std::string& path : source.included) {
      if (is_within(path, root_) && !is_below_link(path)) add(fs::directory_entry(path));
    }
  }

  void check_limits() const {
    if (entries.size() > Snapshot::most_files) {
      std::map<std::string, uint64_t> counts;
      for (const auto& [name, entry] : entries) ++counts[name.substr(0, name.find('/'))];
      fail("{} has over {} files, which is too many for a snapshot; the most are in {}",
           root_.native(), format_count(Snapshot::most_files), largest(counts, format_count));
    }
    uint64_t bytes = 0;
    for (const auto& [name, size] : sizes_) bytes += size;
    if (bytes <= Snapshot::most_bytes) return;
    fail("a snapshot of {} would have {}, and the limit is {}; its largest files are {}",
         root_.native(), format_size(bytes), format_size(Snapshot::most_bytes),
         largest(sizes_, format_size));
  }

  std::map<std::string, protocol::SnapshotEntry> entries;

 private:
  struct Rules {
    std::string directory;
    IgnoreRules rules;
  };

  static void read_file_of_rules(const fs::path& file, const fs::path& directory,
                                 std::vector<Rules>& stack) {
    if (std::error_code absent; fs::is_regular_file(file, absent))
      stack.push_back({directory / "", IgnoreRules(read_text_file(file))});
  }

  void read_rules(const fs::path& directory) {
    read_file_of_rules(directory / ".gitignore", directory, git_rules_);
    read_file_of_rules(directory / ".droverignore", directory, own_rules_);
  }

  /// Those of the repository that the workspace is, or is a folder of.
  void read_rules_above() {
    std::vector<fs::path> above;
    fs::path top = root_;
    for (; !path_exists(top / ".git"); above.push_back(top)) {
      if (top == top.parent_path()) return;
      top = top.parent_path();
    }
    const fs::path settings = environment_variable("XDG_CONFIG_HOME")
                                  .value_or(environment_variable("HOME").value_or("") + "/.config");
    for (const fs::path& file : {settings / "git/ignore", top / ".git/info/exclude"})
      read_file_of_rules(file, top, git_rules_);
    for (const fs::path& folder : std::views::reverse(above)) read_rules(folder);
  }

  static std::optional<bool> ask(const std::vector<Rules>& stack, const fs::path& path,
                                 bool is_directory) {
    for (const auto& [directory, rules] : std::views::reverse(stack)) {
      if (!path.native().starts_with(directory)) continue;
      if (const auto ignored = rules.ignores(path.native().substr(directory.size()), is_directory))
        return ignored;
    }
    return std::nullopt;
  }

  bool is_never_sent(const fs::path& path) const {
    return std::ranges::count(never_sent, path.filename().native()) > 0 ||
           std::ranges::count(source_.excluded, path.native()) > 0;
  }

  bool is_brought_back_in_part(const fs::path& folder) const {
    return std::ranges::any_of(own_rules_, [&](const Rules& own) {
      return folder.native().starts_with(own.directory) &&
             own.rules.reaches_into(folder.native().substr(own.directory.size()));
    });
  }

  /// A relative link to a folder beside the workspace would lead nowhere on a host.
  bool leads_to_neighbour(const fs::directory_entry& entry) const {
    std::error_code dangling;
    if (source_.is_snapshot || !entry.is_symlink() || !entry.is_directory(dangling)) return false;
    const fs::path target = fs::read_symlink(entry);
    const fs::path reached = (entry.path().parent_path() / target).lexically_normal();
    return target.is_relative() && !is_within(reached, root_) && !is_never_sent(reached) &&
           !is_within(fs::canonical(entry.path().parent_path()), fs::canonical(entry));
  }

  bool is_below_link(const fs::path& path) const {
    for (fs::path folder = path.parent_path(); is_within(folder, root_) && folder != root_;
         folder = folder.parent_path()) {
      if (fs::is_symlink(folder)) return true;
    }
    return false;
  }

  /// In a directory that is ignored, only what .droverignore brings back is taken.
  void walk(const fs::path& directory, bool is_ignored = false) {
    if (!source_.is_snapshot) read_rules(directory);
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory, error)) {
      if (entries.size() > Snapshot::most_files) return;
      const fs::path& path = entry.path();
      if (!source_.is_snapshot && is_never_sent(path)) continue;
      const bool is_directory =
          entry.is_symlink() ? leads_to_neighbour(entry) : entry.is_directory();
      const bool ignored = ask(own_rules_, path, is_directory)
                               .value_or(is_ignored || ask(git_rules_, path, is_directory) == true);
      if (ignored && !(is_directory && is_brought_back_in_part(path))) continue;
      if (!is_directory) {
        add(entry);
        continue;
      }
      const std::string name = path.lexically_relative(root_);
      entries[name] = {.kind = Kind::directory, .name = name};
      walk(path, ignored);
    }
    if (error) throw system_failure(error.value(), "cannot read " + directory.native());
  }

  void add(const fs::directory_entry& entry) {
    const std::string name = entry.path().lexically_relative(root_);
    std::error_code dangling;
    const fs::path target = entry.is_symlink() ? fs::read_symlink(entry) : "";
    const fs::path reached = (entry.path().parent_path() / target).lexically_normal();
    const bool is_file = entry.is_regular_file(dangling);
    // A file that a link leads to is sent in the link's place, unless the workspace has it too.
    if (!target.empty() && is_within(reached, root_)) {
      entries[name] = {Kind::link, name, reached.lexically_relative(entry.path().parent_path())};
    } else if (!target.empty() && !is_file) {
      entries[name] = {Kind::link, name, reached};
    } else if (is_file) {
      const bool runs = (entry.status().permissions() & fs::perms::owner_exec) != fs::perms::none;
      entries[name] = {.kind = runs ? Kind::program : Kind::file, .name = name};
      sizes_[name] = entry.file_size();
    }
  }

  const SnapshotSource& source_;
  fs::path root_;
  std::vector<Rules> git_rules_;
  std::vector<Rules> own_rules_;
  std::map<std::string, uint64_t> sizes_;
};

}  // namespace

Snapshot take_snapshot(const SnapshotSource& source) {
  if (!source.refusal.empty()) throw Error(source.refusal);
  WorkspaceWalk walk(source);
  walk.check_limits();
  Snapshot snapshot;
  for (auto& [name, entry] : walk.entries) {
    if (entry.kind == Kind::file || entry.kind == Kind::program) {
      std::string contents = read_file(fs::path(source.directory) / name);
      if (is_private_key(contents)) {
        snapshot.private_keys.push_back(name);
        continue;
      }
      entry.value = hash_bytes(contents);
      snapshot.contents[entry.value] = std::move(contents);
    }
    snapshot.entries.push_back(std::move(entry));
  }
  return snapshot;
}

}  // namespace drover::launcher
