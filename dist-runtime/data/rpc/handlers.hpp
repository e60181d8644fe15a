#pragma once

#include <span>
#include <string_view>

#include "base/buffer.hpp"
#include "dist-runtime/data/rpc/calls.hpp"
#include "dist-runtime/data/rpc/owned_bytes.hpp"

namespace drover::data {

class Mailboxes;
class RowOwners;

/// What a server answers from.
struct ServerData {
  const graph::Shard& shard;
  const graph::Manifest& manifest;
  RowOwners* embeddings = nullptr;  ///< Null unless the job trains embeddings.
  Mailboxes* mailboxes = nullptr;   ///< Null outside a job.
};

/// Answers one call, and trusts nothing in it. Throws Error if it names what the shard does not
/// hold, or asks for too much.
OwnedBytes answer(const ServerData& served, const Call& call);

}  // namespace drover::data
