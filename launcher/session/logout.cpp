#include "launcher/session/logout.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

/// The main file, and then the drop-ins by their names. Earlier folders hide later ones.
std::vector<fs::path> logind_files(const fs::path& root) {
  std::map<std::string, fs::path> files;
  for (const char* folder : {"etc", "run", "usr/local/lib", "usr/lib"}) {
    const fs::path main = root / folder / "systemd/logind.conf";
    if (path_exists(main)) files.emplace("", main);
    const fs::path drop_ins = main.native() + ".d";
    for (const std::string& name : list_directory(drop_ins)) {
      if (name.ends_with(".conf")) files.emplace(name, drop_ins / name);
    }
  }
  std::vector<fs::path> paths;
  paths.reserve(files.size());
  for (const auto& [name, path] : files) paths.push_back(path);
  return paths;
}

/// Moves this process into a scope of the user's own manager, as `systemd-run --user --scope` does.
bool leave_session() {
  const std::string pid = std::to_string(getpid());
  try {
    return wait_for_exit(spawn({.argv = {"busctl", "--user", "--timeout=5", "call",
                                         "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                         "org.freedesktop.systemd1.Manager", "StartTransientUnit",
                                         "ssa(sv)a(sa(sv))", strf("drover-{}.scope", pid), "fail",
                                         "1", "PIDs", "au", "1", pid, "0"},
                                .descriptors = {-1, -1, -1}}))
        .success();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool kills_at_logout(const fs::path& root, const std::string& user) {
  std::map<std::string, std::string, std::less<>> settings;
  for (const fs::path& file : logind_files(root)) {
    const std::string text = try_read_file(file).value_or("");
    for (const std::string_view line : lines(text)) {
      const size_t equals = line.find('=');
      if (equals == std::string_view::npos) continue;
      const std::string_view key = trim(line.substr(0, equals));
      const std::string_view given = trim(line.substr(equals + 1));
      std::string& value = settings[std::string(key)];
      value = key.ends_with("Users") && !given.empty() ? strf("{} {}", value, given) : given;
    }
  }
  const auto names_user = [&](const char* key) {
    return std::ranges::count(words(settings[key]), user) > 0;
  };
  if (settings.contains("KillExcludeUsers") ? names_user("KillExcludeUsers") : user == "root")
    return false;
  if (!settings["KillOnlyUsers"].empty()) return names_user("KillOnlyUsers");
  // The file that a distribution ships shows its default in a comment.
  const std::string kills =
      lowercase(settings[settings.contains("KillUserProcesses") ? "KillUserProcesses"
                                                                : "#KillUserProcesses"]);
  return kills == "yes" || kills == "true" || kills == "on" || kills == "1";
}

std::optional<std::string> outlive_logout() {
  const std::string user = environment_variable("USER").value_or("");
  if (!kills_at_logout("/", user)) return std::nullopt;
  const bool lingers = !user.empty() && path_exists("/var/lib/systemd/linger/" + user);
  if (lingers && leave_session()) return std::nullopt;
  return strf(
      "systemd on {} kills a user's processes at logout (KillUserProcesses), and would stop this "
      "job; {}ask for KillExcludeUsers in logind.conf, or use another host",
      host_name(), lingers ? "" : "run `loginctl enable-linger` there and launch again, ");
}

}  // namespace drover::launcher
