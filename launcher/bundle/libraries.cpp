#include "launcher/bundle/libraries.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "launcher/bundle/elf.hpp"

namespace drover::launcher {
namespace {

using Directories = std::vector<fs::path>;

/// What a library opens only when it needs it, from its own directory.
struct Companion {
  std::string_view owner;
  const char* pattern;
  bool for_any_model = false;
};

constexpr std::array<Companion, 8> companions{{
    {"libmkl_core.", "libmkl_def.so.?"},
    {"libmkl_core.", "libmkl_mc3.so.?"},
    {"libmkl_core.", "libmkl_avx*.so.?"},
    {"libmkl_core.", "libmkl_vml_*.so.?"},
    {"libtorch_cuda.", "libnvrtc.so.??"},
    {"libtorch_cuda.", "libnvrtc-builtins.so.??.?"},
    {"libtorch_cuda.", "libtorch_cuda_linalg.so", true},
    {"libcudnn.", "libcudnn_*.so.?", true},
}};

Directories expand(std::string_view search_path, const fs::path& origin) {
  Directories directories;
  for (const std::string_view piece : split(search_path, ':')) {
    std::string entry(piece);
    for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
      if (entry.starts_with(token)) entry.replace(0, token.size(), origin.native());
    }
    const bool of_system = path_exists(fs::path(entry) / "libc.so.6");
    if (entry.starts_with('/') && !of_system) directories.emplace_back(entry);
  }
  return directories;
}

std::vector<std::string> companions_of(const fs::path& library, bool for_any_model) {
  std::vector<std::string> names;
  for (const Companion& companion : companions) {
    if (!library.filename().native().starts_with(companion.owner) ||
        (companion.for_any_model && !for_any_model))
      continue;
    for (const std::string& name : list_directory(library.parent_path())) {
      if (fnmatch(companion.pattern, name.c_str(), 0) == 0) names.push_back(name);
    }
  }
  return names;
}

}  // namespace

Libraries find_libraries(std::span<const fs::path> programs, bool for_any_model) {
  Libraries found;
  std::map<fs::path, std::string> names;
  // Breadth first, like the loader. Each file inherits the rpaths of the files that led to it.
  std::deque<std::pair<fs::path, Directories>> queue;
  for (const fs::path& program : programs)
    queue.emplace_back(fs::canonical(program), Directories());
  for (; !queue.empty(); queue.pop_front()) {
    auto& [file, rpaths] = queue.front();
    ElfNeeds needs = read_elf(file);
    if (found.platform.loader.empty()) found.platform.loader = needs.platform.loader;
    found.platform.glibc = std::max(found.platform.glibc, needs.platform.glibc);

    const Directories own =
        expand(needs.runpath.empty() ? needs.rpath : needs.runpath, file.parent_path());
    if (needs.runpath.empty()) rpaths.insert(rpaths.begin(), own.begin(), own.end());
    const Directories& searched = needs.runpath.empty() ? rpaths : own;
    std::ranges::move(companions_of(file, for_any_model), std::back_inserter(needs.libraries));
    for (const std::string& name : needs.libraries) {
      if (contains(name, "/") || found.files.contains(name) || found.aliases.contains(name))
        continue;
      const auto directory = std::ranges::find_if(
          searched, [&](const fs::path& place) { return path_exists(place / name); });
      if (directory == searched.end()) continue;
      const auto [known, fresh] = names.try_emplace(fs::canonical(*directory / name), name);
      if (fresh) {
        found.files[name] = known->first;
        queue.emplace_back(*directory / name, rpaths);
      } else {
        found.aliases[name] = known->second;
      }
    }
  }
  return found;
}

}  // namespace drover::launcher
