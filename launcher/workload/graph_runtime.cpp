#include "launcher/workload/graph_runtime.hpp"

namespace drover::launcher {

void require_runtime(const Plan& plan, std::initializer_list<protocol::Role> roles,
                     protocol::Prepare& order) {
  const RuntimeBuild& runtime = plan.spec->runtime;
  if (!runtime.platform.loader.empty()) order.platform = runtime.platform;
  for (const protocol::Role role : roles) {
    if (!runtime.artifact) order.programs.push_back(runtime.program(role));
  }
}

std::string place_program(const Plan& plan, const Site& site, protocol::Role role,
                          Variables& variables) {
  const RuntimeBuild& runtime = plan.spec->runtime;
  const protocol::Staging* staging = site.prepared.staging("runtime");
  const bool copied = staging != nullptr && runtime.artifact && staging->is_copy();
  const fs::path program =
      copied ? staging->locate(*runtime.artifact, runtime.program(role)) : runtime.program(role);
  if (runtime.program(role) != runtime.own_trainer) return program;

  // Its rpath may lead to the environment that it was built in.
  const fs::path prefix =
      copied ? fs::path(staging->path) : fs::path(runtime.directory).parent_path();
  const fs::path own = copied ? program.parent_path() : prefix / "lib";
  variables.edits.push_back(
      {.name = "LD_LIBRARY_PATH",
       .value = strf("{}:{}", own.native(), (prefix / RuntimeBuild::library_folder).native()),
       .how = protocol::EnvironmentEdit::How::prepend});
  return program;
}

std::string place_python_package(const Plan& plan, const Site& site) {
  const RuntimeBuild& runtime = plan.spec->runtime;
  const protocol::Staging* staging = site.prepared.staging("runtime");
  if (staging != nullptr && staging->is_copy())
    return fs::path(staging->path) / runtime.program_folder / RuntimeBuild::copied_python_folder;
  return (fs::path(runtime.directory) / RuntimeBuild::python_folder).lexically_normal();
}

}  // namespace drover::launcher
