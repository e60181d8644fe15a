#include "base/exit_code.hpp"
#include "base/terminal.hpp"
#include "launcher/cli/launch.hpp"
#include "launcher/cli/load_spec.hpp"
#include "launcher/config/dgl_flags.hpp"

namespace drover::launcher {

int dgl_command(const std::vector<std::string>& arguments) {
  const auto translated = translate_dgl_flags(arguments);
  if (!translated) {
    show(1, dgl_usage);
    return exit_code::succeeded;
  }
  if (const auto& file = translated->local_ip_config) {
    make_directories(fs::path(*file).parent_path());
    write_file(*file, "127.0.0.1\n");
  }
  const OpenedFile file = open_cluster_file(
      translated->cluster_file, fs::path(translated->workspace) / "(the equivalent cluster file)");
  JobSpec spec = make_spec(file.config);
  if (!translated->print_config)
    return launch(std::move(spec), file.coordinator, translated->detach);
  show(1, translated->cluster_file);
  return exit_code::succeeded;
}

}  // namespace drover::launcher
