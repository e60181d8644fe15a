#include "dist-runtime/prepare/partition/staged_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "base/text.hpp"

namespace drover::prepare {

StagedDirectory::StagedDirectory(const fs::path& path, bool replace, const std::string& marker)
    : path_(fs::weakly_canonical(fs::absolute(path) / "x").parent_path()),
      workspace_(path_.native() + ".partial"),
      draft_(workspace_ / "new"),
      replace_(replace && contains(try_read_file(path_ / marker).value_or(""), "drover")) {
  const bool occupied = path_exists(path_) && !(fs::is_directory(path_) && fs::is_empty(path_));
  if (occupied && !replace) fail("{} exists; --force replaces it", path.native());
  if (occupied && !replace_) {
    fail(
        "{} was not made by this command (it has no {} of Drover's), so not even --force replaces "
        "it",
        path.native(), marker);
  }
  if (!list_directory(workspace_).empty() && !path_exists(workspace_ / "drover.lock")) {
    fail("{} is in the way; move it", workspace_.native());
  }
  make_directories(workspace_);
  lock_ = open_file(workspace_ / "drover.lock", O_RDWR | O_CREAT);
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail("another command is writing {}", path.native());
  }
  remove_tree(draft_);
  remove_tree(workspace_ / "old");
  make_directories(draft_);
  clear_when_interrupted();
}

void StagedDirectory::clear_when_interrupted() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals, state = state_, workspace = workspace_] {
    int signal = 0;
    sigwait(&signals, &signal);
    const std::scoped_lock held(state->mutex);
    if (state->settled) return;
    // Under another name, the writer cannot add to it while it is removed.
    rename((workspace / "new").c_str(), (workspace / "old").c_str());
    remove_tree(workspace);
    _exit(exit_code::killed);
  }).detach();
}

StagedDirectory::~StagedDirectory() {
  const std::scoped_lock held(state_->mutex);
  state_->settled = true;
  lock_.close();
  remove_tree(workspace_);
}

void StagedDirectory::commit() {
  const std::scoped_lock held(state_->mutex);
  state_->settled = true;
  const fs::path old = workspace_ / "old";
  if (replace_ && rename(path_.c_str(), old.c_str()) != 0) {
    fail_errno("cannot replace {}", path_.native());
  }
  if (rename(draft_.c_str(), path_.c_str()) != 0) {
    const int code = errno;
    if (replace_) rename(old.c_str(), path_.c_str());
    throw system_failure(code, "cannot create " + path_.native());
  }
}

}  // namespace drover::prepare
