#pragma once

#include "dist-runtime/client/command/command_embeddings.hpp"
#include "dist-runtime/data/loaders/loader_service.hpp"
#include "dist-runtime/data/rpc/direct_client.hpp"

namespace drover::client {

/// A graph that the user's command opens with no job: this process maps all of its parts, and does
/// the work of the servers and the samplers on threads of its own.
class LocalGraph {
 public:
  /// Checks the parts, as a job's servers do.
  explicit LocalGraph(const fs::path& path);

  Collectives& collectives() { return collectives_; }
  CommandGraph& graph() { return *graph_; }
  CommandEmbeddings& embeddings() { return *embeddings_; }

 private:
  std::unique_ptr<data::GraphClient> connect();

  protocol::ProgressPage page_{};  ///< Nobody reads it.
  protocol::Progress progress_{page_, page_.main};
  graph::Manifest manifest_;
  std::array<protocol::HostLayout, 1> hosts_;
  data::PartitionBook book_;
  graph::Shard shard_;
  Buffer<std::byte> id_memory_;
  data::IdIndex ids_;
  Fd memory_;
  Fd file_;
  data::EmbeddingTables tables_;
  data::RowOwners owners_;
  std::unique_ptr<data::GraphClient> client_;
  std::vector<LocalSocket> links_;
  std::optional<data::LoaderService> service_;
  Collectives collectives_;
  std::unique_ptr<CommandGraph> graph_;
  std::unique_ptr<CommandEmbeddings> embeddings_;
};

}  // namespace drover::client
