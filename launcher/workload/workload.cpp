#include "launcher/workload/workload.hpp"

#include "launcher/workload/builtin.hpp"
#include "launcher/workload/dgl.hpp"
#include "launcher/workload/python.hpp"

namespace drover::launcher {

std::shared_ptr<const Workload> make_workload(const Config& config) {
  if (!config.command) return std::make_shared<BuiltinWorkload>(config.train.predicts);
  if (config.train.is_command) return std::make_shared<PythonWorkload>(*config.command);
  if (config.command->dgl)
    return std::make_shared<DglWorkload>(*config.command, *config.command->dgl);
  return std::make_shared<TorchrunWorkload>(*config.command);
}

}  // namespace drover::launcher
