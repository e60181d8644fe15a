#include "launcher/cli/graph_command.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "launcher/bundle/runtime.hpp"
#include "launcher/cli/find_model.hpp"

namespace drover::launcher {

void run_graph_command(std::vector<std::string> arguments) {
  const auto results_of = [](const std::string& job) {
    return find_model(job, fs::current_path(), fs::absolute("out")).native();
  };
  const std::string joined = "--like=";
  for (size_t at = 2; at < arguments.size() && arguments[1] == "partition"; ++at) {
    std::string& argument = arguments[at];
    if (argument.starts_with(joined))
      argument.replace(joined.size(), std::string::npos,
                       results_of(argument.substr(joined.size())));
    if (arguments[at - 1] == "--like" && !argument.starts_with('-'))
      argument = results_of(argument);
  }
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t at = 0; at < arguments.size(); ++at) argv[at] = arguments[at].data();
  const fs::path program = graph_program();
  execv(program.c_str(), argv.data());
  fail_errno("cannot execute {}", program.native());
}

}  // namespace drover::launcher
