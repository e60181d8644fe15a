#pragma once

#include "launcher/job/events.hpp"

namespace drover {

/// Where the launcher stands with each host.
///
///   connecting -> connected -> cleared        its supervisor said so, or it never had anything
///                          \-> sweeping -> cleared | unconfirmed
///                          \-> unconfirmed    it went silent, or something would not die
class Roster {
 public:
  enum class State { connecting, connected, sweeping, cleared, unconfirmed };

  struct Redial {
    Connect how;
    int failures = 0;
    std::optional<Instant> due;
    /// Another host was connected when this try began, so the launcher's own link was up.
    bool link_was_up = false;
  };

  struct Host {
    State state = State::connecting;
    Instant heard;
    bool took_stop = false;        ///< Whatever happens to it afterwards did not end the job.
    bool cut_off = false;          ///< Another attempt would need a new supervisor there.
    bool lost = false;             ///< And probably another host.
    std::string doubt;             ///< Why it is unconfirmed.
    std::optional<Redial> redial;  ///< While a later attempt connects to it.
    Hello supervisor;
    HostMemory memory;
  };

  explicit Roster(const Plan& plan) : plan_(plan), hosts_(plan.hosts.size()) {}

  Host& operator[](size_t host) { return hosts_.at(host); }
  const Host& operator[](size_t host) const { return hosts_.at(host); }
  std::vector<size_t> in(State state) const;
  /// The connected ones that have been silent for this long.
  std::vector<size_t> silent(Instant now, Duration length) const;
  /// Whether there is nothing more to wait for from any of them.
  bool settled() const;

  /// Call before a spare takes the host's place.
  void retire(size_t host);
  /// "nothing is left running", or what may be.
  std::string leftovers() const;
  std::vector<LiveHost> live(Instant now) const;

 private:
  const Plan& plan_;
  std::vector<Host> hosts_;
  mutable size_t last_unsettled_ = 0;  ///< Where settled() begins, as it is asked at every event.
  std::map<std::string, std::vector<std::string>> retired_;  ///< The unconfirmed ones, by doubt.
};

}  // namespace drover
