#pragma once

#include <memory>

#include "dist-runtime/client/command/local_graph.hpp"

namespace drover::python {

/// A graph in a job, or one that is opened alone.
struct GraphHandle {
  std::unique_ptr<client::LocalGraph> local;
  client::CommandGraph& graph;
  client::CommandEmbeddings& embeddings;
};

enum class Collective : int { all_gather, broadcast, send, receive };

/// Python's side of a collective on `size` bytes. Only all_gather uses `out`. Returns 0 if it
/// worked.
using CollectiveCallback = int (*)(Collective kind, void* bytes, uint64_t size, int rank,
                                   void* out);

/// The trainers' process group, which is PyTorch's and so is reached through Python.
class PythonGroup final : public client::Collectives {
 public:
  PythonGroup(CollectiveCallback callback, int rank, int ranks)
      : callback_(callback), rank_(rank), ranks_(ranks) {}

  std::vector<std::string> gather(std::string_view own, protocol::Activity label) override;
  void broadcast(std::string& bytes, int root, protocol::Activity label) override;
  void send(std::span<std::byte> bytes, int rank) override;
  void receive(std::span<std::byte> bytes, int rank) override;
  int rank() const override { return rank_; }

 private:
  void call(Collective kind, void* bytes, uint64_t size, int rank, void* out = nullptr) const;

  CollectiveCallback callback_;
  int rank_;
  int ranks_;
};

}  // namespace drover::python
