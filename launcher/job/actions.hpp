#pragma once

#include <utility>

#include "launcher/job/events.hpp"

namespace drover::launcher {

/// The actions that the job has decided on since its last event.
class Actions {
 public:
  template <class Kind>
  void add(Kind action) {
    pending_.emplace_back(std::move(action));
  }
  void record(Fact fact) { add(std::move(fact)); }
  void notice(std::string text) { add(Notice{std::move(text)}); }
  void warn(std::string text) { record(Warned{std::move(text)}); }

  void send(size_t host, protocol::Order order) {
    add(Send{.host = host, .order = std::move(order)});
  }
  void broadcast(protocol::Order order) { add(Send{.order = std::move(order)}); }
  void instruct(const Plan& plan, size_t process, const protocol::Instruction& instruction) {
    send(plan.processes[process].host,
         protocol::Relay{.process = process, .body = encode(instruction)});
  }
  void instruct_all(const protocol::Instruction& instruction) {
    broadcast(protocol::Relay{.body = encode(instruction)});
  }

  std::vector<Action> take() { return std::exchange(pending_, {}); }

 private:
  std::vector<Action> pending_;
};

}  // namespace drover::launcher
