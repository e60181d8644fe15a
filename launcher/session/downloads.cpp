#include "launcher/session/downloads.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "launcher/session/frame_stream.hpp"

namespace drover::launcher {
namespace {

fs::path free_name(const fs::path& wanted, const std::string& label) {
  const std::string name = wanted.filename();
  const size_t dot = std::min(name.find('.', 1), name.size());
  fs::path path = wanted;
  for (int tries = 1; fs::exists(fs::symlink_status(path)); ++tries) {
    const std::string mark = strf(".{}{}", label, tries > 1 ? strf(".{}", tries) : "");
    std::string marked = name.substr(0, dot) + mark + name.substr(dot);
    if (marked.size() > NAME_MAX) marked = name.substr(0, NAME_MAX - mark.size()) + mark;
    path.replace_filename(marked);
  }
  return path;
}

void sync_files(const fs::path& directory) {
  const protocol::FileSizes files = protocol::list_files(directory);
  // Each file's own sync waits for the disk, which for thousands takes minutes.
  if (files.size() > 100) {
    if (syncfs(open_file(directory, O_RDONLY).get()) != 0)
      fail_errno("cannot write {}", directory.native());
    return;
  }
  for (const auto& [name, size] : files) {
    if (fdatasync(open_file(directory / name, O_RDONLY).get()) != 0)
      fail_errno("cannot write {}", (directory / name).native());
  }
}

}  // namespace

Task<> download_tree(Remote& remote, Tree kind, std::string folder, fs::path draft,
                     protocol::FileSizes known) {
  known.merge(protocol::list_files(draft));
  const char* command = kind == Tree::outputs ? R"(send-outputs "$s/$a")" : R"(send-tree "$s/$a")";
  const Remote::Running sender = co_await remote.run(command, folder);
  FrameStream stream(remote, sender, "cannot fetch " + folder);
  const protocol::Frame request{.body = protocol::encode_sizes(known)};
  co_await stream.send(to_wire(request));
  for (auto frame = co_await stream.next(); frame; frame = co_await stream.next()) {
    if (const auto piece = protocol::as_piece(*frame)) write_piece(draft / piece->name, *piece);
  }
  // The host's copy may be removed next.
  std::function<void()> sync = [draft] { sync_files(draft); };
  co_await off_loop(remote.loop(), std::move(sync));
}

void merge_into(const fs::path& draft, const fs::path& directory, const std::string& label) {
  if (rename(draft.c_str(), directory.c_str()) == 0) return sync_directory(directory.parent_path());
  if (!fs::is_directory(directory)) fail_errno("cannot create {}", directory.native());
  std::vector<std::string> names = list_directory(draft);
  std::ranges::stable_partition(
      names, [](const std::string& name) { return name != protocol::card_file; });
  for (const std::string& name : names) {
    if (fs::is_directory(draft / name) && fs::is_directory(fs::symlink_status(directory / name))) {
      merge_into(draft / name, directory / name, label);
    } else if (const fs::path path = free_name(directory / name, label);
               rename((draft / name).c_str(), path.c_str()) != 0) {
      fail_errno("cannot create {}", path.native());
    }
  }
  sync_directory(directory);
  remove_tree(draft);
}

}  // namespace drover::launcher
