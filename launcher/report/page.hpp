#pragma once

#include "launcher/record/status.hpp"

namespace drover::launcher {

/// The data that a report page is made from.
struct ReportData {
  Status status;
  std::vector<Entry> entries;
  std::vector<std::pair<std::string, std::string>> logs;  ///< Some processes' last lines, by name.
};

/// Every page starts with this.
inline constexpr std::string_view page_opening = "<!DOCTYPE html>\n<!-- drover report -->\n";

/// What `drover report` writes. It has no script, and loads nothing.
std::string make_page(const ReportData& report_data);
/// The same for several jobs, whose curves are laid over each other.
std::string make_comparison_page(std::span<const Status> jobs);

}  // namespace drover::launcher
