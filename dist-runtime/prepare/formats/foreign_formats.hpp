// Formats that Drover recognises but does not read, so that none is taken for a table.
#pragma once

#include <string>
#include <string_view>

namespace drover::prepare {

// Each throws, with the format's name and a way to convert it, if the file starts as such a format
// does.

void refuse_foreign_bytes(std::string_view start, const std::string& file);
/// For a file that should be a list of edges.
void refuse_foreign_graph(std::string_view text, const std::string& file);

}  // namespace drover::prepare
