#pragma once

#include "tests/harness/program.hpp"

namespace drover::testing {

/// That of the environment "dgl", "pyg" or "torch", whether or not it has been installed.
inline std::string python_of(const std::string& environment) {
  return environment_variable("DROVER_ENV").value_or(source_path(".env")) + "-" + environment +
         "/bin/python";
}

inline std::string dgl_python() {
  return python_of("dgl") + "3.11";
}

/// Where this build has the package `drover`.
inline std::string python_package_directory() {
  return build_directory() / "lib/drover/python";
}

}  // namespace drover::testing
