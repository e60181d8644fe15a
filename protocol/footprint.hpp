#pragma once

// The memory that the bundled runtime needs: the launcher budgets it, and the runtime reserves it.

#include <cstdint>

#include "protocol/job_spec.hpp"
#include "protocol/manifest.hpp"

namespace drover {

/// Evaluation keeps hidden layers' outputs in tables of `hidden` floats a node, used in turn.
int table_count(const TrainSpec& train);
uint64_t table_bytes(const TrainSpec& train, uint64_t nodes);

/// Room for a few of the largest batches that these settings can give, within 1 GiB.
uint64_t default_ring_bytes(const TrainSpec& train, const Manifest& graph);

struct Footprint {
  uint64_t programs = 0;  ///< What the processes hold before they do any work.
  uint64_t rings = 0;
  uint64_t tables = 0;
  /// The host's parts. They are mapped, so the kernel can evict them, at the price of speed.
  uint64_t graph = 0;

  /// The least that the host must have free. Activations come on top of it.
  uint64_t required() const { return programs + rings + tables; }
};

Footprint footprint(const TrainSpec& train, const Manifest& graph, const HostLayout& host,
                    int samplers);

}  // namespace drover
