#include "supervisor/process/ledger.hpp"

#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "protocol/control.hpp"

namespace drover::supervisor {
namespace {

constexpr std::string_view ledger_name = "ledger";

fs::path ledger_path(const fs::path& directory) {
  return directory / ledger_name;
}

/// Adds to the ledger the processes that carry its tag or descend from its processes, and returns
/// the living ones.
std::vector<pid_t> find_living(const ProcFs& proc, Ledger& ledger) {
  std::vector<ProcessStat> others;
  for (const pid_t pid : proc.pids()) {
    const auto process = proc.stat(pid);
    if (process && !process->status && pid != getpid()) others.push_back(*process);
  }
  const std::string tagged = strf("{}={}", tag_variable, ledger.tag);
  std::set<pid_t> living;
  for (const ProcessStat& process : others) {
    const auto entry = ledger.processes.find(process.pid);
    if ((entry != ledger.processes.end() && entry->second == process.start_time) ||
        proc.has_variable(process.pid, tagged)) {
      living.insert(process.pid);
    }
  }
  for (size_t before = 0; before != living.size();) {
    before = living.size();
    for (const ProcessStat& process : others) {
      if (living.contains(process.parent)) living.insert(process.pid);
      if (living.contains(process.pid)) ledger.processes[process.pid] = process.start_time;
    }
  }
  return {living.begin(), living.end()};
}

}  // namespace

void Ledger::save(const fs::path& directory) const {
  std::string text = strf("boot {}\ntag {}\nworker {}\n", boot_id, tag, worker);
  for (const auto& [pid, start_time] : processes) text += strf("process {} {}\n", pid, start_time);
  for (const auto& [name, inode] : segments) text += strf("segment {} {}\n", inode, name);
  write_file(ledger_path(directory), text);
}

std::optional<Ledger> Ledger::load(const fs::path& directory) {
  const auto text = try_read_file(ledger_path(directory));
  if (!text) return std::nullopt;
  Ledger ledger;
  for (const std::string_view line : lines(*text)) {
    const auto fields = split(line, ' ');
    if (fields.size() < 2) continue;
    if (fields[0] == "boot") ledger.boot_id = fields[1];
    if (fields[0] == "tag") ledger.tag = fields[1];
    const auto number = parse_number<uint64_t>(fields[1]);
    if (fields[0] == "worker") ledger.worker = static_cast<pid_t>(number.value_or(0));
    if (!number || fields.size() < 3) continue;
    const std::string_view rest = line.substr(fields[0].size() + fields[1].size() + 2);
    if (fields[0] == "segment") {
      ledger.segments.insert({.name = std::string(rest), .inode = *number});
    }
    if (fields[0] == "process") {
      ledger.processes[static_cast<pid_t>(*number)] = parse_number<uint64_t>(rest).value_or(0);
    }
  }
  return ledger;
}

bool clear_directory(const fs::path& directory, std::string_view tag) {
  const auto ledger = Ledger::load(directory);
  if (!tag.empty() && ledger && ledger->tag != tag) return true;
  if (ledger && ledger->boot_id == ProcFs().boot_id()) remove_segments(ledger->segments);
  // The ledger shows that the directory is a job's, so it is written first and removed last. A
  // directory with no ledger has at most the ledger's temporary file.
  for (const std::string& name : list_directory(directory)) {
    if (ledger ? name != ledger_name : name.starts_with(strf(".{}.", ledger_name))) {
      remove_tree(directory / name);
    }
  }
  if (ledger && list_directory(directory).size() > 1) return false;
  if (ledger) remove_tree(ledger_path(directory));
  rmdir(directory.c_str());
  return true;
}

void clear_if_abandoned(const fs::path& directory) {
  const ProcFs proc;
  auto ledger = Ledger::load(directory);
  if (!ledger || (ledger->boot_id == proc.boot_id() && find_living(proc, *ledger).empty())) {
    clear_directory(directory);
  }
}

bool await_supervisor(const fs::path& directory, Duration patience, int signal,
                      const std::function<void()>& waiting) {
  const ProcFs proc;
  const auto ledger = Ledger::load(directory);
  if (!ledger || ledger->boot_id != proc.boot_id()) return true;
  const auto entry = ledger->processes.find(ledger->worker);
  const auto lives = [&] {
    const auto process = entry == ledger->processes.end() ? std::nullopt : proc.stat(entry->first);
    return process && !process->status && process->start_time == entry->second;
  };
  if (lives()) kill(ledger->worker, signal);
  const Instant deadline = Clock::now() + patience;
  for (int looks = 1; lives() && Clock::now() < deadline; ++looks) {
    std::this_thread::sleep_for(20ms);
    if (looks % 50 == 0) waiting();
  }
  return !lives();
}

std::vector<pid_t> sweep(const fs::path& directory) {
  const ProcFs proc;
  const std::string transfer =
      strf("{}={}", protocol::transfer_variable, directory.filename().native());
  for (const pid_t pid : proc.pids()) {
    if (pid != getpid() && proc.has_variable(pid, transfer)) kill(pid, SIGKILL);
  }
  if (auto ledger = Ledger::load(directory); ledger && ledger->boot_id == proc.boot_id()) {
    const Instant deadline = Clock::now() + protocol::kill_patience;
    for (auto living = find_living(proc, *ledger); !living.empty();
         living = find_living(proc, *ledger)) {
      if (Clock::now() > deadline) return living;
      for (const pid_t pid : living) kill(pid, SIGKILL);
      // These processes are not our children, and older kernels have no way to wait for them.
      std::this_thread::sleep_for(5ms);
    }
  }
  if (!clear_directory(directory)) fail("cannot remove all of {}", directory.native());
  return {};
}

}  // namespace drover::supervisor
