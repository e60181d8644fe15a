#pragma once

#include "launcher/plan/lineage.hpp"

namespace drover::launcher {

/// The fingerprint in a record of version 1, some of whose keys were phrases, as it is written
/// today.
Fingerprint migrate_fingerprint(const Fingerprint& stored);

}  // namespace drover::launcher
