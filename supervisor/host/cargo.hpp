#pragma once

// The copies of graphs and models that a host keeps under its scratch directory. A file has its
// final name only once its checksum has been seen to be right; until then it is NAME.partial.

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover {

/// Uses the cargo where it lies, if the host has all that it needs of it there. Otherwise says what
/// its copy lacks, and adds a problem if that will not fit.
Stock find_cargo(const Cargo& needs, const fs::path& scratch, std::vector<Problem>& problems);

/// Takes files on stdin as protocol/copy.hpp says, until that ends. Hosts and jobs that share the
/// directory may do so at once.
void receive_files(const fs::path& directory);

}  // namespace drover
