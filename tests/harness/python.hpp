#pragma once

#include "tests/harness/program.hpp"

namespace drover::testing {

/// That of the environment with DGL, whether or not it has been installed.
inline std::string dgl_python() {
  return environment_variable("DROVER_ENV").value_or(source_path(".env")) + "-dgl/bin/python3.11";
}

}  // namespace drover::testing
