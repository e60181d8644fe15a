#include "supervisor/service/preparation.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "supervisor/host/survey.hpp"
#include "supervisor/process/environment.hpp"
#include "supervisor/process/ledger.hpp"

namespace drover {
namespace {

/// At most the last `most` bytes.
std::string read_back(const Fd& file, off_t most) {
  lseek(file.get(), std::max<off_t>(lseek(file.get(), 0, SEEK_END) - most, 0), SEEK_SET);
  return read_to_end(file.get(), "the set-up's output");
}

}  // namespace

Preparation::Preparation(Prepare order, const fs::path& job_directory, const std::string& tag)
    : order_(std::move(order)), tag_(tag), base_{.directory = order_.workspace} {
  base_.environment[tag_variable] = tag;
  if (access((order_.workspace + "/.").c_str(), X_OK) != 0) {
    if (order_.workspace_required) {
      problems_.push_back(
          {.what = system_failure(errno, "cannot enter the workspace " + order_.workspace).what(),
           .advice = "create it on the host, or set job.workspace"});
    }
    base_.directory = job_directory;
  }
  base_.environment["PWD"] = base_.directory;
  try {
    if (!order_.setup.empty()) start_setup();
  } catch (const Error& error) {
    problems_.push_back({.what = error.within("job.setup").what()});
  }
}

void Preparation::start_setup() {
  setup_output_ = make_memfd("drover-setup-output");
  setup_environment_ = make_memfd("drover-setup-environment");
  Spawn request = base_;
  // The set-up comes in a variable, so that a script that it sources sees no arguments. Afterwards
  // this program writes out the environment that it left, to a descriptor that it could not touch.
  request.environment["DROVER_SETUP"] = order_.setup;
  request.environment["DROVER_SUPERVISOR"] = strf("/proc/{}/exe", getpid());
  request.argv = {"bash", "--norc", "-c",
                  R"({ eval "$DROVER_SETUP"; } 3>&- && exec "$DROVER_SUPERVISOR" environment >&3)",
                  "job.setup"};
  request.descriptors = {-1, setup_output_.get(), setup_output_.get(), setup_environment_.get()};
  request.new_session = true;
  setup_ = spawn(request);
}

void Preparation::setup_ended(std::optional<ExitStatus> status) {
  setup_.reset();
  Environment left = parse_environment(read_back(setup_environment_, 16 * mib));
  if (status && status->success() && !left.empty()) {
    left.erase("DROVER_SETUP");
    left.erase("DROVER_SUPERVISOR");
    left["PWD"] = base_.directory;
    base_.environment = std::move(left);
    return;
  }
  std::string what = status ? "job.setup " + status->describe()
                            : "job.setup did not finish within timeouts.rendezvous";
  if (status && status->success()) what += " before its environment could be read";
  const std::string output = read_back(setup_output_, 4096);
  if (const auto printed = lines(trim(output)); !printed.empty())
    what += strf(": {}", printed.back());
  problems_.push_back({.what = what, .advice = "run the set-up by hand in bash on that host"});
}

std::vector<Problem> Preparation::finish() {
  apply_edits(order_.environment, base_.environment);
  base_.environment[tag_variable] = tag_;
  // Without its set-up or workspace, a program's absence says nothing new.
  if (!problems_.empty()) order_.programs.clear();
  for (Problem& problem : check_requirements(order_, base_.environment, base_.directory)) {
    problems_.push_back(std::move(problem));
  }
  return problems_;
}

}  // namespace drover
