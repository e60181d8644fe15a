#include "launcher/record/reader.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

/// Read from the start of the first line, `{"time":N,`; none if there is no record yet.
std::optional<WallTime> creation_time(const RecordPaths& paths) {
  const Fd file(open(paths.events().c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 64> buffer{};
  const ssize_t count = file ? read(file.get(), buffer.data(), buffer.size()) : 0;
  if (count <= 0) return std::nullopt;
  std::string_view head(buffer.data(), static_cast<size_t>(count));
  head = head.substr(0, head.find(','));
  return parse_number<WallTime>(head.substr(head.find(':') + 1)).value_or(0);
}

bool is_locked(const fs::path& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock query{.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return file && fcntl(file.get(), F_OFD_GETLK, &query) == 0 && query.l_type != F_UNLCK;
}

}  // namespace

fs::path jobs_directory() {
  if (const auto state = environment_variable("DROVER_STATE_DIR")) {
    return fs::absolute(*state) / "jobs";
  }
  if (const auto state = environment_variable("XDG_STATE_HOME")) {
    return fs::absolute(*state) / "drover/jobs";
  }
  const auto home = environment_variable("HOME");
  if (!home) fail("there is nowhere to keep job records: set DROVER_STATE_DIR or HOME");
  return fs::path(*home) / ".local/state/drover/jobs";
}

fs::path hash_memo() {
  const fs::path state = jobs_directory().parent_path();
  std::error_code ignored;  // A launch reports this later, and `check` can do without.
  fs::create_directories(state, ignored);
  return state / "library-hashes";
}

std::string boot_id() {
  return std::string(trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or("")));
}

std::vector<RecordPaths> list_jobs() {
  std::multimap<WallTime, RecordPaths> by_time;
  for (const std::string& name : list_directory(jobs_directory())) {
    RecordPaths paths{jobs_directory() / name};
    if (const auto time = creation_time(paths)) by_time.emplace(*time, std::move(paths));
  }
  std::vector<RecordPaths> jobs;
  for (auto& [time, paths] : by_time) jobs.push_back(std::move(paths));
  return jobs;
}

RecordPaths find_job(const std::string& job) {
  const std::vector<RecordPaths> jobs = list_jobs();
  if (jobs.empty()) fail("no job is recorded in {}", jobs_directory().native());
  if (job == "last") return jobs.back();
  std::vector<std::string> matches;
  for (const RecordPaths& paths : jobs) {
    const std::string id = paths.directory.filename();
    if (id == job) return paths;
    if (!job.empty() && id.starts_with(job)) matches.push_back(id);
  }
  if (matches.empty()) fail("there is no job {}; `drover status` lists them", in_quotes(job));
  if (matches.size() > 1) fail("{} could be any of {}", in_quotes(job), listed(matches));
  return {jobs_directory() / matches[0]};
}

fs::path results_here(const RecordPaths& paths, const Created& job) {
  return job.coordinator.empty() ? fs::path(job.results) : paths.results();
}

off_t start_of_last_lines(int file, size_t count) {
  constexpr off_t piece = 65536;
  off_t end = lseek(file, 0, SEEK_END);
  if (count == 0) return end;
  std::vector<char> buffer(piece);
  for (--end; end > 0;) {  // The last byte ends the last line.
    const off_t begin = std::max<off_t>(end - piece, 0);
    for (ssize_t at = pread(file, buffer.data(), end - begin, begin); at > 0; --at) {
      if (buffer[at - 1] == '\n' && --count == 0) return begin + at;
    }
    end = begin;
  }
  return 0;
}

const Status& RecordReader::refresh() {
  if (status_.created.job.empty()) read_events();
  if (const auto text = try_read_file(paths_.live())) status_.live = parse_live(*text);
  if (path_exists(paths_.coordinated())) {
    status_.contact = parse_contact(try_read_file(paths_.contact()).value_or(""));
    status_.fetched = path_exists(paths_.fetched());
  }
  // In this order, so that a launcher that ends in between is not taken for a lost one.
  const bool alive = launcher_alive();
  read_events();
  if (status_.created.job.empty()) fail("{} is damaged: it names no job", paths_.events().native());
  status_.launcher_lost = !alive && !status_.ended;
  return status_;
}

bool RecordReader::launcher_holds_lock() const {
  return is_locked(paths_.lock());
}

bool RecordReader::launcher_alive() const {
  if (launcher_holds_lock()) return true;
  if (status_.contact) return status_.contact->launcher_alive;
  // Not every shared file system shows one machine's locks to another.
  const Created& created = status_.created;
  if (created.locked && created.machine == host_name() && created.boot_id == boot_id()) {
    return false;
  }
  return wall_time() - std::max(status_.live.time, status_.last_at) < heartbeat_patience.count();
}

void RecordReader::read_events() {
  const Fd file = open_file(paths_.events(), O_RDONLY);
  lseek(file.get(), offset_, SEEK_SET);
  std::string text = read_to_end(file.get(), paths_.events().native());
  text.erase(text.rfind('\n') + 1);  // A line is being written, or its writer died.
  offset_ += std::ssize(text);
  for (const std::string_view line : lines(text)) {
    ++line_number_;
    try {
      const auto entry = parse_entry(line);
      if (entry) status_.apply(*entry);
      if (entry && listener_) listener_(*entry);
    } catch (const Error& error) {
      fail("{}:{}: cannot read the job's record: {}", paths_.events().native(), line_number_,
           printable(error.what()));
    }
  }
}

}  // namespace drover::launcher
