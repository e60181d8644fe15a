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

/// Has Pythons whose home is `files`' collect garbage less often, which is a sixth of what it takes
/// them to import PyTorch.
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
