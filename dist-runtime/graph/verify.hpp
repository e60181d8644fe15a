#pragma once

#include <functional>

#include "dist-runtime/graph/part.hpp"

namespace drover::graph {

/// Reads all of a part, and throws naming the first thing that is wrong: a checksum, an edge from
/// no node, a label out of range. After this its contents can be used as indices.
/// `beat` is called every few megabytes.
void verify(const Part& part, const Manifest& manifest, const std::function<void()>& beat);

}  // namespace drover::graph
