#pragma once

#include "dist-runtime/prepare/formats/bytes.hpp"

namespace drover::prepare {

/// Unpacks gzip or zstd, of any number of members, and passes anything else through.
std::unique_ptr<Bytes> decompressed(std::unique_ptr<Bytes> bytes);

}  // namespace drover::prepare
