#pragma once

#include "base/format.hpp"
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

/// Makes Python collect garbage less often on the hosts of the cluster that has these files.
/// Collecting is about a sixth of the time that importing PyTorch takes.
inline void hasten_imports(const TemporaryDirectory& files) {
  for (const char* version : {"3.11", "3.12"}) {
    files.write(strf("home/.local/lib/python{}/site-packages/usercustomize.py", version),
                "import gc; gc.set_threshold(100_000)\n");
  }
}

/// Where this build has the package `drover`.
inline std::string python_package_directory() {
  return build_directory() / "lib/drover/python";
}

}  // namespace drover::testing
