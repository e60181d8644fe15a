#pragma once

// The tables of `drover status JOB`.

#include "launcher/record/status.hpp"

namespace drover::launcher {

/// With `folded`, a table too long for a screen has one row for each group of like entries.
enum class Rows { folded, all };

std::string host_table(const Status& status, Rows rows);
std::string process_table(const Status& status, Rows rows);

/// How a process ended, or what it is doing.
std::string detail(const Status& status, const ProcessStatus& process);

/// "gpu[1-3],gpu7 and 40 more".
std::string brief_hosts(const std::vector<std::string>& names);

}  // namespace drover::launcher
