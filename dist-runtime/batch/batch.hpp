#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "dist-runtime/graph/ids.hpp"

namespace drover {

/// What a batch carries for its input nodes, besides their ids. The model chooses.
enum class Payload : uint32_t {
  none,
  rows,  ///< Each one's row.
  /// Each one's row and the mean of its sampled neighbours' rows, side by side. The input layer's
  /// aggregation is then done, and its block is left out.
  aggregated,
  /// The rows of the inputs of each node type in turn, each type's as wide as its features.
  by_type,
};

/// What a model asks of its batches.
struct Wants {
  Payload payload = Payload::aggregated;
  bool degrees = false;
  bool relations = false;
};

/// The label of an example of link prediction. Its nodes have local ids.
struct LinkLabel {
  LocalId source;
  LocalId target;
  int32_t relation;
  int32_t negatives;  ///< Which of the batch's sets of them stands against the target.
};

/// The size of one layer's sampled graph. Its targets are the first of its sources.
struct BlockShape {
  uint32_t targets = 0;
  uint32_t sources = 0;
  uint32_t edges = 0;
  bool typed = false;  ///< Whether its edges have types.
};

/// Which pass over the data a batch belongs to, and where in it.
struct BatchTag {
  uint32_t epoch = 0;
  uint32_t step = 0;
  uint32_t rank = 0;
  bool operator==(const BatchTag&) const = default;
};

/// What it took to make a batch.
struct Traffic {
  uint64_t remote_rows = 0;  ///< How often it uses another host's row.
  uint64_t cached_rows = 0;  ///< How often that was in the cache.
  uint64_t bytes = 0;        ///< Requests to servers and their replies.
};

struct BatchShape {
  static constexpr size_t max_blocks = 8;
  static constexpr size_t max_node_types = 64;

  BatchTag tag;
  uint32_t labels = 0;       ///< One for each example, or none.
  uint32_t label_words = 1;  ///< Each is a class, or floats, or a LinkLabel.
  uint32_t negatives = 0;
  uint64_t global_seeds = 0;  ///< The examples of all ranks in this step.
  bool degrees = false;
  uint32_t inputs = 0;
  Payload payload = Payload::none;
  uint32_t payload_width = 0;                      ///< In floats; 0 if it is by type.
  std::array<uint32_t, max_node_types> of_type{};  ///< Then: the inputs of each,
  uint64_t typed_floats = 0;                       ///< and the size of all their rows.
  /// For a GPU, which makes the payload itself. The batch then has a reference for each input and
  /// each edge into one, and only the `cold_rows` that the GPU does not hold.
  bool referenced = false;
  uint32_t cold_rows = 0;
  uint32_t input_edges = 0;
  uint32_t block_count = 0;
  std::array<BlockShape, max_blocks> blocks{};  ///< Input layer first.
  Traffic traffic;

  uint32_t payload_rows() const { return referenced ? cold_rows : inputs; }
  /// Of the whole batch.
  size_t bytes() const;
};

/// Target t has the edges from offsets[t] up to offsets[t + 1].
struct BlockArrays {
  BlockShape shape;
  std::span<int32_t> offsets;
  std::span<LocalId> sources;
  std::span<int32_t> relations;
  std::span<float> shares;  ///< 1 over the number of the target's edges that have this relation.
};

/// A view of a batch: one run of bytes, so that it moves to a device in one copy. It starts with
/// its shape, and each array after that is aligned to 64 bytes. The view keeps a copy of the shape,
/// and never reads the bytes, which may therefore be on a device.
class Batch {
 public:
  static constexpr size_t alignment = 64;

  Batch(const BatchShape& shape, std::byte* start);
  /// Writes the shape, and leaves the arrays to be filled.
  static Batch create(const BatchShape& shape, std::span<std::byte> bytes);
  static Batch open(std::span<std::byte> bytes);

  BatchShape shape;
  std::span<NodeId> input_ids;
  std::span<int32_t> labels;
  std::span<LocalId> negatives;
  std::span<float> degrees;    ///< Each input's in the whole graph.
  std::span<LocalId> by_type;  ///< The inputs, in the order of such a payload.
  std::array<BlockArrays, BatchShape::max_blocks> blocks;
  /// A reference r >= 0 is the hot row r, and any other is row ~r of the payload. The inputs' come
  /// first; of those after them, input i's edges have reference_offsets[i] up to [i + 1].
  std::span<int32_t> references;
  std::span<int32_t> reference_offsets;
  std::span<float> payload;
  size_t bytes = 0;
};

}  // namespace drover
