#pragma once

#include <memory>

#include "dist-runtime/client/command/local_graph.hpp"

namespace drover::python {

/// A graph in a job, or one that is opened alone.
struct GraphHandle {
  std::unique_ptr<client::LocalGraph> local;
  client::CommandGraph& graph;
  client::CommandEmbeddings& embeddings;
  client::Collectives& collectives;
};

enum class GroupCall : int { sum, signal, await_signal };

/// Python's side of a call: a sum has `count` values, and the others a `rank`. Returns 0 if it
/// worked.
using GroupCallback = int (*)(GroupCall kind, int64_t* values, uint64_t count, int rank);

/// The trainers' process group, which is PyTorch's and so is reached through Python.
class PythonGroup final : public client::ProcessGroup {
 public:
  explicit PythonGroup(GroupCallback callback) : callback_(callback) {}

  void sum(std::span<int64_t> values, protocol::Activity /*label*/) override {
    call(GroupCall::sum, values, 0);
  }
  void signal(int rank) override { call(GroupCall::signal, {}, rank); }
  void await_signal(int rank) override { call(GroupCall::await_signal, {}, rank); }

 private:
  void call(GroupCall kind, std::span<int64_t> values, int rank) const {
    // Not an Error, which would pass for a checkpoint's own failure. Python raises what went wrong.
    if (callback_(kind, values.data(), values.size(), rank) != 0)
      throw std::runtime_error("a collective failed");
  }

  GroupCallback callback_;
};

}  // namespace drover::python
