#pragma once

#include "supervisor/process/census.hpp"
#include "supervisor/service/errands.hpp"

namespace drover {

/// Asks py-spy about each planned process's first Python, all at once. py-spy is looked for in the
/// job's PATH, and beside that Python.
Task<Stacks> dump_stacks(Loop& loop, Errands& errands, const Census& census, Spawn base);

}  // namespace drover
