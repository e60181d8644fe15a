#include "launcher/record/writer.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cctype>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

/// Disk space for the verdict, reserved in the lock file so that a full disk cannot take it.
constexpr size_t reserve_bytes = 256 * kib;

bool lock_whole(const Fd& file) {
  const struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return fcntl(file.get(), F_OFD_SETLK, &whole) == 0;
}

RecordPaths create_directory(const std::string& job) {
  make_directories(jobs_directory());
  make_private_directory(jobs_directory() / job);  // Logs and settings may hold secrets.
  return {jobs_directory() / job};
}

}  // namespace

std::string make_job_id(std::string_view name) {
  std::string id;
  for (const char c : name.substr(0, 40)) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 ||
        (!id.empty() && (c == '.' || c == '_'))) {
      id += c;
    } else if (!id.empty() && id.back() != '-') {
      id += '-';
    }
  }
  if (id.ends_with('-')) id.pop_back();
  return strf("{}-{}", id.empty() ? "job" : id, random_hex(8));
}

std::string unused_job_id(std::string_view name, const fs::path& output) {
  for (;;) {
    std::string id = make_job_id(name);
    if (!path_exists(jobs_directory() / id) && !path_exists(output / id)) return id;
  }
}

void request_stop(const RecordPaths& paths, bool now) {
  const Fd request = open_file(paths.kill_request(), O_WRONLY | O_CREAT | O_APPEND);
  if (now) std::ignore = write(request.get(), "now\n", 4);
}

Fd begin_mirror(const Created& created, const Coordinated& coordinated) {
  const RecordPaths paths = create_directory(created.job);
  Fd lock = open_file(paths.lock(), O_RDWR | O_CREAT);
  lock_whole(lock);
  write_file(paths.coordinated(), to_text(coordinated), Durability::synced);
  write_file(paths.events(), to_line({.time = wall_time(), .fact = created}), Durability::synced);
  return lock;
}

EventLog::EventLog(const fs::path& path)
    : path_(path), file_(open_file(path, O_RDWR | O_CREAT | O_APPEND)) {
  // Drops the half of a line that a killed writer may have left.
  const std::string text = read_to_end(file_.get(), path_);
  const auto whole = static_cast<off_t>(text.rfind('\n') + 1);
  if (whole != std::ssize(text) && ftruncate(file_.get(), whole) != 0) {
    fail_errno("cannot write {}", path_);
  }
}

void EventLog::append(const Entry& entry) {
  const off_t size = lseek(file_.get(), 0, SEEK_END);
  try {
    write_all(file_.get(), to_line(entry), path_);
  } catch (const Error&) {
    if (ftruncate(file_.get(), size) != 0) fail_errno("cannot write {}", path_);
    throw;
  }
}

RecordWriter::RecordWriter(Created& created, const Planned& planned, WallTime time,
                           const std::string& first_entry)
    : paths_(create_directory(created.job)) {
  try {
    make_directories(paths_.log(launcher_log).parent_path());
    lock_ = open_file(paths_.lock(), O_RDWR | O_CREAT);
    // Random, since a file system may compress zeros to nothing.
    write_all(lock_.get(), random_hex(reserve_bytes), paths_.lock().native());
    created.locked = lock_whole(lock_);
    created.machine = host_name();
    created.boot_id = boot_id();
    created.pid = getpid();
    // The log appears with both entries at once, for whoever is listing jobs.
    write_file(paths_.events(), first_entry + to_line({.time = time, .fact = created}) +
                                    to_line({.time = time, .fact = planned}));
    events_.emplace(paths_.events());
  } catch (const Error& error) {
    remove_tree(paths_.directory);
    throw error.within("cannot record the job");
  }
}

void RecordWriter::append(const Entry& entry) {
  try {
    if (events_) events_->append(entry);
  } catch (const Error& error) {
    if (!error.disk_full()) throw;
    finish(entry);
    throw;
  }
}

void RecordWriter::finish(const Entry& entry) {
  std::ignore = ftruncate(lock_.get(), 0);
  if (events_) events_->append(entry);
}

void RecordWriter::log(const std::string& process, std::string_view lines, Screen screen) {
  Fd& file = logs_[process];
  if (!file) file = open_file(paths_.log(process), O_WRONLY | O_CREAT | O_APPEND);
  const off_t offset = lseek(file.get(), 0, SEEK_END);
  write_all(file.get(), lines, paths_.log(process).native());
  if (screen == Screen::none) return;
  if (!screen_) screen_ = open_file(paths_.screen(), O_WRONLY | O_CREAT | O_APPEND);
  write_all(screen_.get(),
            strf("{} {} {} {}\n", static_cast<char>(screen), offset, lines.size(), process),
            paths_.screen().native());
}

void RecordWriter::replace(const Live& live) {
  write_file(paths_.live(), to_text(live));
}

}  // namespace drover::launcher
