// drover-supervisor: started by the launcher on each host, never by hand.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <span>

#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "base/hash.hpp"
#include "protocol/control.hpp"
#include "protocol/release.hpp"
#include "supervisor/host/snapshots.hpp"
#include "supervisor/host/staging.hpp"
#include "supervisor/host/storage.hpp"
#include "supervisor/process/environment.hpp"
#include "supervisor/process/ledger.hpp"
#include "supervisor/service/keeper.hpp"

namespace drover::supervisor {
namespace {

constexpr const char* usage = R"(drover-supervisor is started by `drover launch`. Its commands:
  serve DIRECTORY   supervise a job, with the launcher on stdin and stdout
  sweep DIRECTORY   end and remove what the job's ledger names
  stop DIRECTORY    the same, once the job's trainers have saved their work
  await DIRECTORY   say if the job's supervisor is still there after 30 s
  fence DIRECTORY   refuse to serve the job ever again
  send FILE         write a file to stdout
  send-tree FOLDER  write what the launcher lacks of a folder to stdout
  send-outputs FOLDER  the same, with what the job has written into its snapshot
  locate SCRATCH    say which files of a graph, a model or a runtime are missing
  receive DIRECTORY take files from stdin
  snapshot STORE DIRECTORY  build a snapshot of a workspace from stdin
  measure           print the size of each path on stdin
  remove [all]      the same, and remove it
  verify HASH       succeed if this program's file has that hash
  environment       write the environment to stdout
  --version         print the release, which must be the launcher's
See `man drover-supervisor` for more.
)";

void print(std::string_view bytes) {
  write_all(STDOUT_FILENO, bytes, "to the launcher");
}

void send_file(const fs::path& path) {
  const Fd file = open_file(path, O_RDONLY);
  std::vector<char> buffer(65536);
  while (const size_t count = read_some(file.get(), buffer, path.native()))
    print({buffer.data(), count});
}

void sweep_job(const fs::path& directory) {
  remove_abandoned_uploads(directory.filename());
  const auto survivors = sweep(directory);
  if (!survivors.empty()) fail("process {} did not end after SIGKILL", survivors[0]);
  rmdir(JobPlaces{directory}.outputs().c_str());
}

void stop_job(const fs::path& directory) {
  await_supervisor(directory, protocol::last_checkpoint_limit + 2min, SIGTERM, [] { print("."); });
  sweep_job(directory);
}

void await_job(const fs::path& directory) {
  if (!await_supervisor(directory, 30s, 0, [] { print("."); })) print(protocol::still_running);
}

void fence_job(const fs::path& directory) {
  const fs::path fence = JobPlaces{directory}.fence();
  make_directories(fence.parent_path());
  write_file(fence, "", Durability::synced);
}

using Helper = std::function<void(const fs::path&, const fs::path&)>;

Helper of_one_path(void (*helper)(const fs::path&)) {
  return [helper](const fs::path& path, const fs::path&) { helper(path); };
}

/// The commands that take paths, and greet the launcher first.
const std::map<std::string_view, Helper>& helpers() {
  static const std::map<std::string_view, Helper> all{{"sweep", of_one_path(sweep_job)},
                                                      {"stop", of_one_path(stop_job)},
                                                      {"await", of_one_path(await_job)},
                                                      {"fence", of_one_path(fence_job)},
                                                      {"send", of_one_path(send_file)},
                                                      {"send-tree", of_one_path(send_tree)},
                                                      {"send-outputs", of_one_path(send_outputs)},
                                                      {"locate", of_one_path(locate_artifacts)},
                                                      {"receive", of_one_path(receive_files)},
                                                      {"snapshot", receive_snapshot}};
  return all;
}

int run(std::span<char*> arguments) {
  const std::string_view command = arguments.size() > 1 ? arguments[1] : "";
  const std::string operand = arguments.size() > 2 ? arguments[2] : "";
  if (command == "environment") {
    print(serialize(current_environment()));
  } else if (command == "serve" && !operand.empty()) {
    return run_keeper(fs::absolute(operand));
  } else if (const auto helper = helpers().find(command);
             helper != helpers().end() && !operand.empty()) {
    print(protocol::supervisor_greeting);
    helper->second(operand, arguments.size() > 3 ? arguments[3] : "");
  } else if (command == "measure" || command == "remove") {
    print(protocol::supervisor_greeting);
    if (command == "remove") remove_abandoned_uploads("");
    const Removal removal = operand == "all" ? Removal::all : Removal::fetched;
    measure_paths(command == "remove" ? removal : Removal::none);
  } else if (command == "--version") {
    print(strf("drover-supervisor {}\n", protocol::release()));
  } else if (command == "verify") {
    if (hash_file("/proc/self/exe") != operand) fail("the upload was damaged on its way");
  } else {
    std::fputs(usage, stderr);
    return exit_code::refused;
  }
  return exit_code::succeeded;
}

}  // namespace
}  // namespace drover::supervisor

int main(int argc, char** argv) {
  try {
    return drover::supervisor::run({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return drover::exit_code::failed;
  }
}
