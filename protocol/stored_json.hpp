#pragma once

// The parts of messages that are also stored, in job records, results and checkpoints.

#include "base/json.hpp"
#include "catalog/metrics.hpp"
#include "protocol/epoch_costs.hpp"

namespace drover::catalog {

DROVER_JSON(Score, epoch, metric, train, valid, test, all_valid, all_test, warning)

}  // namespace drover::catalog

namespace drover::protocol {

DROVER_JSON(EpochCosts, waiting_seconds, compute_seconds, all_reduce_seconds, remote_rows,
            cached_rows, network_bytes)

}  // namespace drover::protocol
