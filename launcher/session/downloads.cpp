#include "launcher/session/downloads.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "launcher/session/frame_stream.hpp"

namespace drover::launcher {
namespace {

fs::path free_name(const fs::path& wanted, const std::string& label) {
  fs::path path = wanted;
  for (int tries = 1; fs::exists(fs::symlink_status(path)); ++tries) {
    path.replace_filename(strf("{}.{}{}{}", wanted.stem().native(), label,
                               tries > 1 ? strf(".{}", tries) : "", wanted.extension().native()));
  }
  return path;
}

}  // namespace

Task<> download_tree(Remote& remote, std::string folder, fs::path draft,
                     protocol::FileSizes known) {
  known.merge(protocol::list_files(draft));
  const Remote::Running sender = co_await remote.run(R"(send-tree "$s/$a")", folder);
  FrameStream stream(remote, sender, "cannot fetch " + folder);
  const protocol::Frame request{.body = protocol::encode_sizes(known)};
  co_await stream.send(to_wire(request));
  for (auto frame = co_await stream.next(); frame; frame = co_await stream.next()) {
    if (const auto piece = protocol::as_piece(*frame)) write_piece(draft / piece->name, *piece);
  }
  // The host's copy may be removed next.
  std::function<void()> sync = [draft] {
    for (const auto& [name, size] : protocol::list_files(draft)) {
      if (fdatasync(open_file(draft / name, O_RDONLY).get()) != 0)
        fail_errno("cannot write {}", (draft / name).native());
    }
  };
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
