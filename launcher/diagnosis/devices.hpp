#pragma once

// What the errors of CUDA and NCCL mean.

#include "launcher/diagnosis/findings.hpp"

namespace drover::launcher {

bool is_nccl_error(std::string_view error);
/// Whether the error is CUDA's or NCCL's.
bool is_device_error(std::string_view error);

/// An error of NCCL's takes several lines, and its cause comes after "Last error:". This gives its
/// first line and that cause as one line, and any other error as it is.
std::string with_nccl_cause(std::string_view error);

/// If the error is CUDA's or NCCL's, gives the verdict its cause and advice.
void recognise_device_fault(ProcessTraits traits, std::string_view error, Verdict& verdict);

/// The failure that the incident is of NCCL's probe, if it is one.
std::optional<NcclFailure> as_nccl_failure(const Incident& incident);

}  // namespace drover::launcher
