#pragma once

// What clients ask of servers. A call is a structure that names its gRPC path and the element of
// its reply. Both travel as plain arrays and not as protobuf, which would cost several times the
// CPU for each byte.

#include <span>
#include <variant>

#include "base/buffer.hpp"
#include "base/random.hpp"
#include "base/units.hpp"
#include "catalog/train_spec.hpp"
#include "dist-runtime/graph/shard.hpp"

namespace drover::data {

/// The metadata key under which every call carries the job's secret.
inline constexpr const char* secret_key = "drover-secret";

inline constexpr size_t max_request_bytes = 4 * mib;
inline constexpr size_t max_reply_bytes = gib;

/// Replies of about 1 MiB stay in the CPU's cache between gRPC's copies.
constexpr size_t rows_per_call(size_t row_bytes) {
  return mib / std::max(row_bytes, sizeof(graph::NodeId)) + 1;
}

/// The reply is the graph's id.
struct GetGraphId {
  static constexpr std::string_view path = "/drover.Graph/GetGraphId";
  using Reply = char;
};

/// What a neighbour sample returns for each node.
enum class SampleDetail : uint32_t {
  neighbours,
  relations,  ///< The neighbours in order of relation, and then each one's relation.
  degree,     ///< The degree alone.
};

struct SampleOptions {
  Key key;
  int32_t fanout = 0;
  SampleDetail detail = SampleDetail::neighbours;
};

/// Excludes from sampling the edges from `source` to the node at index `place` of a list.
struct ExcludedEdge {
  graph::LocalId place;
  graph::NodeId source;

  auto operator<=>(const ExcludedEdge&) const = default;
};

/// The reply has, for each node, a count and that many words.
struct SampleNeighbours {
  static constexpr std::string_view path = "/drover.Graph/SampleNeighbours";
  using Reply = uint32_t;
  SampleOptions options;
  std::span<const ExcludedEdge> left_out;
  std::span<const graph::NodeId> nodes;
};

inline constexpr uint32_t all_relations = UINT32_MAX;

/// What can be gathered of any relation's edges, beside the columns that a relation numbers from 0.
namespace edge_field {
inline constexpr uint32_t none = UINT32_MAX;
inline constexpr uint32_t relation = none - 1;  ///< u32.
inline constexpr uint32_t time = none - 2;      ///< The message's; see array::edge_times.
/// The relation's features, padded with zeros to the widest relation's.
inline constexpr uint32_t features = none - 3;
/// Only for EdgeOptions::weights: the relation's weight, or 1 if it has none.
inline constexpr uint32_t weight = none - 4;
}  // namespace edge_field

struct EdgeOptions {
  Key key;
  int32_t fanout = 0;
  uint32_t relation = 0;                ///< Or all_relations.
  uint32_t weights = edge_field::none;  ///< The column to which an edge's chance is proportional.
  uint16_t replace = 0;                 ///< 1 to pick with replacement.
  uint16_t last = 0;                    ///< 1 to pick the latest edges.
};

/// The reply is what data/sampling/edge_picker.hpp calls PickedEdges.
struct SampleEdges {
  static constexpr std::string_view path = "/drover.Graph/SampleEdges";
  using Reply = uint64_t;
  EdgeOptions options;
  std::span<const uint32_t> columns;  ///< The relation's, or of edge_field.
  std::span<const graph::NodeId> nodes;
  /// Empty, or for each node the time that its edges must be strictly earlier than.
  std::span<const graph::Time> times;
  std::span<const ExcludedEdge> left_out;  ///< Ascending.
};

/// The reply is these rows of one of a part's arrays.
struct GatherRows {
  static constexpr std::string_view path = "/drover.Graph/GatherRows";
  using Reply = std::byte;
  int32_t part = 0;
  std::span<const char> name;
  std::span<const uint64_t> rows;
};

/// The reply is `bytes` of one of a part's arrays.
struct ReadArray {
  static constexpr std::string_view path = "/drover.Graph/ReadArray";
  using Reply = std::byte;
  int32_t part = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::span<const char> name;
};

/// The reply has each node's original id, as its length in 4 bytes and its text.
struct GetIds {
  static constexpr std::string_view path = "/drover.Graph/GetIds";
  using Reply = char;
  uint32_t node_type = 0;
  std::span<const graph::NodeId> nodes;
};

/// A table of embeddings that the user's command creates, as it is on one host.
struct TableLayout {
  uint64_t offset = 0;  ///< In the host's memfd, or its file.
  uint64_t on_disk = 0;
  uint32_t number = 0;
  uint32_t node_type = 0;
  uint32_t width = 0;
  catalog::RowOptimizer optimizer = catalog::RowOptimizer::adam;
};

/// Has the server map the table, and update its share from now on. The reply is empty.
struct OpenTable {
  static constexpr std::string_view path = "/drover.Graph/OpenTable";
  using Reply = std::byte;
  TableLayout table;
};

/// The reply is the nodes' rows.
struct GetRows {
  static constexpr std::string_view path = "/drover.Graph/GetRows";
  using Reply = std::byte;
  graph::ColumnId column{};
  std::span<const graph::NodeId> nodes;
};

/// `nodes` is cut into runs of these lengths, and the reply has the sum of each run's rows.
struct SumRows {
  static constexpr std::string_view path = "/drover.Graph/SumRows";
  using Reply = float;
  graph::ColumnId column{};
  std::span<const uint32_t> lengths;
  std::span<const graph::NodeId> nodes;
  std::span<const float> weights;  ///< Empty, or one for each node.
};

/// The reply is `count` nodes of one part's share of a split.
struct GetSplit {
  static constexpr std::string_view path = "/drover.Graph/GetSplit";
  using Reply = graph::NodeId;
  int32_t part = 0;
  graph::Split split = graph::Split::train;
  uint32_t node_type = 0;
  uint32_t first = 0;
  uint32_t count = 0;
};

/// The reply is the number of the host's edges that carry messages.
struct CountEdges {
  static constexpr std::string_view path = "/drover.Graph/CountEdges";
  using Reply = uint64_t;
  uint32_t relation = all_relations;
};

/// The reply is the edges at these positions among the host's edges that carry messages.
struct GetEdges {
  static constexpr std::string_view path = "/drover.Graph/GetEdges";
  using Reply = graph::Triple;
  std::span<const uint64_t> positions;
  uint32_t relation = all_relations;  ///< The positions are among this relation's edges.
};

/// One of the `pieces` in which a rank sends a step's gradients of a server's embeddings. The reply
/// is empty.
struct PushGradients {
  static constexpr std::string_view path = "/drover.Graph/PushGradients";
  static constexpr uint64_t not_staged = UINT64_MAX;
  using Reply = std::byte;
  uint64_t step = 0;  ///< From 1.
  uint32_t rank = 0;
  uint32_t piece = 0;
  uint32_t pieces = 0;
  graph::ColumnId column{};
  double learning_rate = 0;
  std::span<const graph::NodeId> nodes;
  std::span<const float> gradients;  ///< A row for each node, unless they are staged.
  /// From a rank of the server's own host: where they begin among its staged gradients.
  uint64_t staged_at = not_staged;
};

/// Leaves a message for other ranks with a server of the sender's host, in place of the one that
/// was in that slot. The reply is empty.
struct PostMessage {
  static constexpr std::string_view path = "/drover.Graph/PostMessage";
  static constexpr uint32_t slots = 3;
  static constexpr size_t most_bytes = mib;
  using Reply = std::byte;
  int32_t sender = 0;
  uint32_t slot = 0;
  std::span<const std::byte> bytes;
};

/// The reply is `bytes` of such a message.
struct ReadMessage {
  static constexpr std::string_view path = "/drover.Graph/ReadMessage";
  using Reply = std::byte;
  int32_t sender = 0;
  uint32_t slot = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

using Call = std::variant<GetGraphId, SampleNeighbours, GetRows, SumRows, GetSplit, CountEdges,
                          GetEdges, PushGradients, SampleEdges, ReadArray, GetIds, OpenTable,
                          GatherRows, PostMessage, ReadMessage>;

/// A call's fields in order, little-endian, each padded to 8 bytes. A span begins with its length.
using EncodedCall = Buffer<uint64_t>;

std::string_view path_of(const Call& call);
/// The call that has this gRPC path, with its fields empty. None if there is no such call.
std::optional<Call> call_at(std::string_view path);

EncodedCall encode(const Call& call);
/// Fills the call's fields. Its spans then point into `request`. Throws if that is malformed.
void decode(std::span<const uint64_t> request, Call& call);

}  // namespace drover::data
