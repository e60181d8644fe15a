#pragma once

#include "tests/harness/program.hpp"

namespace drover::testing {

/// A network namespace of our own. Nothing in it can reach anything outside.
class NetworkNamespace {
 public:
  /// Whether this process has the rights and the tools.
  static bool available();

  NetworkNamespace();

  std::string path() const;
  /// What to put before a command to run it inside.
  Words enter() const { return {"nsenter", "--net=" + path()}; }
  /// Runs `ip` commands, one a line.
  void ip(const std::string& commands) const;
  /// Gives a link's outgoing packets a queueing discipline, as `tc` takes one.
  void shape(const std::string& link, const std::string& discipline) const;

 private:
  Fd handle_;
};

}  // namespace drover::testing
