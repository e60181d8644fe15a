#pragma once

#include <algorithm>

#include "launcher/job/actions.hpp"

namespace drover::launcher {

/// A host that has missed this many heartbeats may be the reason why nothing moves.
inline constexpr Duration suspect_silence = 4 * protocol::heartbeat_interval;

/// The pause before another try, after so many that have failed.
Duration retry_pause(int failures);

/// What becomes of the hosts that an attempt has lost, by their indices in that attempt.
struct HostChange {
  std::map<size_t, HostSpec> spares;
  std::vector<size_t> dropped;  ///< In order. The job goes on without them.
  bool would_not_fit = false;   ///< Otherwise some would have been dropped.

  bool empty() const { return spares.empty() && dropped.empty(); }
  bool covers(size_t host) const {
    return spares.contains(host) || std::ranges::binary_search(dropped, host);
  }
};

/// Where the launcher stands with each host. It is the only such model, from the first connection
/// until the last supervisor has exited.
///
///   connecting -> connected -> cleared        its supervisor said so, or it never had anything
///                          \-> sweeping -> cleared | unconfirmed
///                          \-> unconfirmed    it went silent, or something would not die
class HostTable {
 public:
  enum class State { connecting, connected, sweeping, cleared, unconfirmed };

  struct Redial {
    Connect how;
    int failures = 0;
    std::optional<Instant> due;
    /// Another host was connected when this try began, so the launcher's own network was up.
    bool network_was_up = false;
  };

  /// What may have become of the job's directory there, whatever its processes' state.
  enum class Directory {
    tended,   ///< A supervisor or a sweep removes it.
    dirty,    ///< Its supervisor was killed, and no sweep has seen to it.
    unknown,  ///< The connection broke, so its supervisor may even be running.
  };

  struct Host {
    HostSpec spec;
    State state = State::connecting;
    Directory directory = Directory::tended;
    bool has_connection = true;  ///< One that is open, or is being made.
    Instant heard;
    bool took_stop = false;        ///< Whatever happens to it afterwards did not end the job.
    bool cut_off = false;          ///< Another attempt would need a new supervisor there.
    bool lost = false;             ///< Another attempt would probably need another host.
    std::string doubt;             ///< Why it is unconfirmed.
    std::optional<Redial> redial;  ///< While a later attempt connects to it.
    protocol::Hello supervisor;
    HostMemory memory;
  };

  /// The hosts are being connected to.
  HostTable(std::span<const HostSpec> specs, std::string job, Actions& actions);

  Host& operator[](size_t host) { return hosts_.at(host); }
  const Host& operator[](size_t host) const { return hosts_.at(host); }
  size_t size() const { return hosts_.size(); }
  std::vector<size_t> in(State state) const;
  /// The connected hosts that have been silent for this long.
  std::vector<size_t> silent(Instant now, Duration length) const;
  /// Whether every host is cleared or given up.
  bool settled() const;
  /// When a host was last given up, if one ever was.
  std::optional<Instant> last_given_up() const { return last_given_up_; }
  /// "nothing is left running", or what may be.
  std::string leftovers() const;
  std::vector<LiveHost> live(Instant now) const;

  void greet(size_t host, const protocol::Hello& hello);
  /// No connection could be made, and none will be tried again in this attempt.
  void fail_to_connect(size_t host);
  /// Its supervisor's stream has ended.
  void note_hangup(const Hangup& hangup);
  void sweep(size_t host, bool patient);
  void clear(size_t host);
  /// Without a `doubt`, the doubt is one that `drover kill` may resolve.
  void give_up(size_t host, Instant now, std::string doubt = "");
  /// Ends the tries to connect that are still going on.
  void stop_connecting(Instant now);
  std::string sweep_advice() const;

  /// For another attempt: makes the change, and arranges a new connection to each
  /// host that needs one. Returns the hosts that keep their supervisors.
  std::vector<size_t> reopen(const HostChange& change, Instant now);
  /// Makes the connections that are due.
  void redial(Instant now);

  /// At the end: makes every host unconfirmed whose supervisor was not seen to exit. Returns the
  /// others on which the job's directory remains.
  std::vector<size_t> close();

 private:
  void drop(size_t host);

  std::string job_;
  Actions& actions_;
  std::vector<Host> hosts_;
  std::optional<Instant> last_given_up_;
  mutable size_t last_unsettled_ = 0;  ///< Where settled() begins, as it is asked at every event.
  std::map<std::string, std::vector<std::string>>
      retired_;  ///< Replaced and unconfirmed, by doubt.
};

}  // namespace drover::launcher
