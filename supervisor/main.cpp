// drover-supervisor: started by the launcher on each host, never by hand.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <span>

#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "base/hash.hpp"
#include "protocol/control.hpp"
#include "protocol/release.hpp"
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
  send FILE         write a file to stdout
  receive DIRECTORY take files from stdin
  measure           print the size of each path on stdin
  remove            the same, and remove it
  verify HASH       succeed if this program's file has that hash
  environment       write the environment to stdout
  --version         print the release, which must be the launcher's
See `man drover-supervisor` for more.
)";

void print(std::string_view bytes) {
  write_all(STDOUT_FILENO, bytes, "to the launcher");
}

void send_file(const std::string& path) {
  const Fd file = open_file(path, O_RDONLY);
  std::vector<char> buffer(65536);
  while (const size_t count = read_some(file.get(), buffer, path)) print({buffer.data(), count});
}

int run(std::span<char*> arguments) {
  const std::string_view command = arguments.size() > 1 ? arguments[1] : "";
  const std::string operand = arguments.size() > 2 ? arguments[2] : "";
  if (command == "environment") {
    print(serialize(current_environment()));
  } else if (command == "serve" && !operand.empty()) {
    return run_keeper(fs::absolute(operand));
  } else if ((command == "sweep" || command == "stop") && !operand.empty()) {
    print(protocol::supervisor_greeting);
    if (command == "stop") stop_supervisor(operand, [] { print("."); });
    remove_abandoned_uploads(fs::path(operand).filename());
    const auto survivors = sweep(operand);
    if (!survivors.empty()) fail("process {} did not end after SIGKILL", survivors[0]);
  } else if (command == "send") {
    print(protocol::supervisor_greeting);
    send_file(operand);
  } else if (command == "receive" && !operand.empty()) {
    print(protocol::supervisor_greeting);
    receive_files(operand);
  } else if (command == "measure" || command == "remove") {
    print(protocol::supervisor_greeting);
    if (command == "remove") remove_abandoned_uploads("");
    measure_paths(command == "remove");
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
