#include "launcher/bundle/runtime.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "launcher/bundle/libraries.hpp"

namespace drover::launcher {
namespace {

/// Spares each launch from reading hundreds of megabytes. Each line is "STAMP HASH", and a file's
/// stamp changes whenever it is written or replaced.
class HashMemo {
 public:
  explicit HashMemo(fs::path path)
      : path_(std::move(path)), text_(try_read_file(path_).value_or("")) {}

  std::string hash(const fs::path& file) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0) fail_errno("cannot read {}", file.native());
    const std::string stamp =
        hash_bytes(strf("{} {} {} {}.{}", file.native(), status.st_ino, status.st_size,
                        status.st_ctim.tv_sec, status.st_ctim.tv_nsec)) +
        " ";
    const size_t at = text_.find(stamp);
    if (at != std::string::npos && at + line_bytes <= text_.size()) {
      return text_.substr(at + stamp.size(), line_bytes - stamp.size() - 1);
    }
    std::string fresh = hash_file(file);
    text_.insert(0, stamp + fresh + "\n");
    changed_ = true;
    return fresh;
  }

  void save() const {
    try {
      if (changed_) write_file(path_, text_.substr(0, most_lines * line_bytes));
    } catch (const Error&) {
      return;  // The next launch hashes the files again.
    }
  }

 private:
  static constexpr size_t line_bytes = 16 + 1 + 16 + 1;
  static constexpr size_t most_lines = 2048;

  fs::path path_;
  std::string text_;
  bool changed_ = false;
};

std::string key_of(std::span<const protocol::ArtifactFile> files) {
  Hasher hasher;
  for (const protocol::ArtifactFile& file : files)
    hasher.add(strf("{} {}\n", file.name, file.hash));
  return hasher.digest();
}

/// A file that is hashed in full, here and on the hosts.
protocol::ArtifactFile checked(const fs::path& source, std::string name,
                               protocol::ArtifactFile::Kind kind) {
  std::ranges::replace_if(name, [](unsigned char c) { return c <= ' '; }, '_');
  std::string hash = hash_file(source);
  return {.source = source,
          .name = std::move(name),
          .size = fs::file_size(source),
          .hash = std::move(hash),
          .kind = kind};
}

void add_python_package(const RuntimeBuild& runtime,
                        std::vector<protocol::ArtifactFile>& programs) {
  const fs::path package =
      (fs::path(runtime.directory) / RuntimeBuild::python_folder / "drover").lexically_normal();
  for (const std::string& name : list_directory(package)) {
    if (!fs::is_regular_file(package / name)) continue;
    programs.push_back(checked(package / name,
                               strf("{}/drover/{}", RuntimeBuild::copied_python_folder, name),
                               protocol::ArtifactFile::Kind::index));
  }
}

/// Adds train.program, and those of its libraries that are not the runtime's.
void add_own_trainer(RuntimeBuild& runtime, const Libraries& common,
                     std::vector<protocol::ArtifactFile>& programs) {
  const fs::path program = runtime.own_trainer;
  programs.push_back(checked(program, "own/" + program.filename().native(),
                             protocol::ArtifactFile::Kind::program));
  Libraries own = find_libraries({&program, 1}, true);
  own.files.try_emplace("libdrover.so", runtime.directory + "/../lib/libdrover.so");
  const auto add = [&](const std::string& name, const fs::path& source) {
    if (common.files.contains(name) || common.aliases.contains(name)) return;
    programs.push_back(checked(source, "own/" + name, protocol::ArtifactFile::Kind::index));
  };
  for (const auto& [name, source] : own.files) add(name, source);
  for (const auto& [name, other] : own.aliases) add(name, own.files.at(other));
  runtime.platform.glibc = std::max(runtime.platform.glibc, own.platform.glibc);
}

/// Fills in the artifact's files and its key, and returns the programs' folder.
std::string lay_out(protocol::Artifact& artifact, const Libraries& libraries,
                    std::vector<protocol::ArtifactFile> programs, const fs::path& memo) {
  const fs::path folder = RuntimeBuild::library_folder;
  HashMemo hashes(memo);
  for (const auto& [name, source] : libraries.files) {
    artifact.files.push_back({.source = source,
                              .name = folder / name,
                              .size = fs::file_size(source),
                              .hash = hashes.hash(source)});
  }
  hashes.save();
  for (const auto& [name, other] : libraries.aliases) artifact.links[folder / name] = other;
  artifact.key = key_of(artifact.files);

  std::string program_folder = "bin-" + key_of(programs);
  for (protocol::ArtifactFile& program : programs) {
    program.name.insert(0, program_folder + "/");
    artifact.files.push_back(std::move(program));
  }
  return program_folder;
}

}  // namespace

fs::path graph_program() {
  fs::path program = program_directory() / "drover-graph";
  if (!path_exists(program)) {
    fail(
        "this needs Drover's runtime, and there is only the launcher in {}; install the whole of "
        "Drover",
        program_directory().native());
  }
  return program;
}

RuntimeBuild find_runtime(const Config& config) {
  const bool on_hosts = !config.access.prefix.empty();
  RuntimeBuild runtime{
      .directory = on_hosts ? config.access.prefix + "/bin" : program_directory().native(),
      .own_trainer = config.train.program};
  if (on_hosts) return runtime;
  if (config.train.is_command) {
    graph_program();  // Refuses a launcher alone.
    return runtime;
  }
  if (path_exists(runtime.built_in(protocol::Role::server)) &&
      !path_exists(runtime.built_in(protocol::Role::trainer))) {
    fail(
        "the Python package has no built-in trainer; give [graph] a [command] that runs your "
        "script, or install the whole of Drover");
  }
  if (!path_exists(runtime.built_in(protocol::Role::trainer))) {
    fail(
        "[graph] and [train] need Drover's runtime, and there is only the launcher in {}; install "
        "the whole of Drover, or name one that the hosts have in cluster.prefix",
        runtime.directory);
  }
  if (config.train.program.empty()) return runtime;
  if (access(config.train.program.c_str(), X_OK) != 0) {
    fail_errno("train.program: cannot run {}", config.train.program);
  }
  runtime.library_hash = hash_file(runtime.directory + "/../lib/libdrover.so");
  return runtime;
}

void pack_runtime(JobSpec& spec, const fs::path& memo) {
  const Access& access = spec.config.access;
  const bool stays_here = access.traits().one_machine && !spec.config.coordinator;
  if (!spec.workload->has_graph() || stays_here || !access.prefix.empty()) return;
  RuntimeBuild& runtime = spec.runtime;
  std::vector<fs::path> paths;
  std::vector<protocol::ArtifactFile> programs;
  for (const protocol::Role role :
       {protocol::Role::server, protocol::Role::trainer, protocol::Role::sampler}) {
    if (role == protocol::Role::trainer && !spec.workload->has_builtin_trainer()) continue;
    const fs::path& path = paths.emplace_back(runtime.built_in(role));
    programs.push_back(checked(path, path.filename(), protocol::ArtifactFile::Kind::program));
  }
  const Libraries libraries = find_libraries(paths, !runtime.own_trainer.empty());
  runtime.platform = libraries.platform;
  if (!runtime.own_trainer.empty()) add_own_trainer(runtime, libraries, programs);
  if (!spec.workload->has_builtin_trainer()) add_python_package(runtime, programs);

  protocol::Artifact& artifact =
      runtime.artifact.emplace(protocol::Artifact{.kind = "runtime", .path = runtime.directory});
  runtime.program_folder = lay_out(artifact, libraries, std::move(programs), memo);
}

LauncherBuild pack_launcher(const fs::path& memo) {
  const std::array<fs::path, 2> paths{program_directory() / "drover-supervisor",
                                      fs::read_symlink("/proc/self/exe")};
  // `drover` comes last, so that the copy is whole once it is there.
  std::vector<protocol::ArtifactFile> programs;
  programs.push_back(checked(paths[0], "drover-supervisor", protocol::ArtifactFile::Kind::program));
  programs.push_back(checked(paths[1], "drover", protocol::ArtifactFile::Kind::program));
  LauncherBuild build{
      .artifact = {.kind = "launcher", .path = program_directory(), .always_copied = true}};
  const std::string folder =
      lay_out(build.artifact, find_libraries(std::span(paths).last(1)), std::move(programs), memo);
  build.program_folder = build.artifact.copy_path() + "/" + folder;
  return build;
}

}  // namespace drover::launcher
