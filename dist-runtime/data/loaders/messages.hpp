#pragma once

// What a loader in the user's command and a sampler say to each other, over a local socket.

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/element_type.hpp"
#include "base/local_socket.hpp"
#include "dist-runtime/graph/ids.hpp"
#include "dist-runtime/graph/times.hpp"

namespace drover::data {

/// What a connection is for. It travels over the trainer's link with one end of the connection.
enum class ConnectionKind : char { loader, relay };

/// Makes a connection to the sampler at the other end of the link. None if that has closed.
std::optional<LocalSocket> open_connection(const LocalSocket& link, ConnectionKind kind);

/// Which times a subgraph is sampled by. The lists have a column's number, or none.
struct TimeSpec {
  std::vector<std::optional<uint32_t>> node_columns;  ///< By node type.
  std::vector<std::optional<uint32_t>> edge_columns;  ///< By relation.
  /// Whether those are the times in whose order the graph stores its edges. If not, every edge of a
  /// node is read.
  bool ordered = false;
  bool last = false;
};

/// A loader's first message: what to sample around the seeds, and what to gather.
struct SubgraphSpec {
  std::vector<std::vector<int>> fanout;  ///< By relation, and then by hop from the seeds.
  std::vector<std::vector<uint32_t>> node_columns;  ///< By node type, among Manifest::columns().
  std::vector<std::vector<uint32_t>> edge_columns;  ///< By relation.
  bool replace = false;
  bool disjoint = false;
  bool induced = false;  ///< Whether the edges are all those between the sampled nodes.
  /// Whether each hop samples for all nodes so far, as DGL's blocks need, or only for the last
  /// hop's.
  bool layered = false;
  std::vector<std::optional<uint32_t>> weights;  ///< Empty, or by relation the column to follow.
  std::optional<TimeSpec> time;                  ///< Only for a disjoint subgraph.
};

/// Asks for one batch.
struct BatchOrder {
  uint64_t key = 0;
  std::vector<std::vector<graph::NodeId>> seeds;  ///< By node type.
  /// With a TimeSpec: for each seed of each type in turn, what its edges must be earlier than.
  std::vector<graph::Time> times;
  std::vector<uint32_t> released;   ///< Buffers that may be overwritten.
  std::vector<uint32_t> discarded;  ///< Buffers that the trainer has unmapped.
};

/// What an array of a subgraph is. `index` is its node type or relation.
enum class SubgraphField : uint32_t {
  node_ids,
  components,   ///< In a disjoint subgraph.
  node_counts,  ///< The seeds, and then the new nodes of each hop.
  node_column,
  edge_index,  ///< All sources' places, and then all targets'.
  edge_ids,
  edge_counts,  ///< By hop.
  edge_column,
};

/// One array of a batch. Its elements are i64, but for a column's.
struct SubgraphArray {
  SubgraphField field = SubgraphField::node_ids;
  uint32_t index = 0;
  uint32_t column = 0;
  uint32_t buffer = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

/// Answers an order. It is followed by the text of the error if there is one. Otherwise come the
/// numbers of the buffers that are new or have been replaced, each with its memfd, and then the
/// arrays.
struct BatchReply {
  uint32_t error_bytes = 0;
  uint32_t new_buffers = 0;
  uint32_t arrays = 0;
  uint32_t common_buffer = 0;  ///< It has all the small arrays. Each other has one array.
};

// A trainer's messages travel in memfds, so that it never waits for a sampler that is at work.
// Sending returns false, and receiving none, if the other end has closed.
bool send_spec(const LocalSocket& socket, const SubgraphSpec& spec);
bool send_order(const LocalSocket& socket, const BatchOrder& order);
std::optional<SubgraphSpec> receive_spec(LocalSocket& socket);
std::optional<BatchOrder> receive_order(LocalSocket& socket);

}  // namespace drover::data
