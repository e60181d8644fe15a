#include "tests/harness/gate.hpp"

#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/procfs.hpp"
#include "base/text.hpp"

namespace drover::testing {

std::string TransferGate::sshd_settings() const {
  return strf("ForceCommand exec bash {} {}", source_path("tests/harness/gate.sh").native(),
              files_.path());
}

void TransferGate::close_on(Transfer transfer) const {
  static constexpr std::array marks{"uname -m", "\" receive \"", "\" send \""};
  files_.write("wanted", marks.at(static_cast<size_t>(transfer)));
  remove_tree(files_.path("taken"));
}

std::optional<int> TransferGate::held() const {
  const auto text = try_read_file(files_.path("taken/held"));
  return text ? parse_number<int>(words(*text).at(0).substr(4)) : std::nullopt;
}

void TransferGate::break_transfer(const Cluster& cluster) const {
  const FakeHost& host = cluster.host(held().value_or(0));
  const std::string text = read_file(files_.path("taken/held"));
  for (const size_t field : {2, 1}) {
    try {
      kill(host.outer_pid(parse_number<pid_t>(words(text).at(field)).value_or(0)), SIGKILL);
    } catch (const Error&) {
      continue;  // A small file's sender has put it all into the pipe, and exited.
    }
  }
}

void TransferGate::open() const {
  remove_tree(files_.path("wanted"));
  remove_tree(files_.path("taken/held"));
}

void break_connections(const FakeHost& host) {
  for (const ProcessStat& process : ProcFs().descendants(host.init())) {
    if (process.name.starts_with("sshd")) kill(process.pid, SIGKILL);
  }
}

}  // namespace drover::testing
