#pragma once

#include "dist-runtime/prepare/formats/dialect.hpp"
#include "dist-runtime/prepare/formats/rows.hpp"

namespace drover::prepare {

/// A text table in any dialect. Whatever it passes over that could be data gets a warning. `first`
/// is the shape of the first shard, whose header a later one may repeat or leave out.
std::unique_ptr<Rows> open_text(std::unique_ptr<Bytes> bytes, TextHints hints,
                                const TableShape* first, Workspace& workspace);

}  // namespace drover::prepare
