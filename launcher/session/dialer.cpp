#include "launcher/session/dialer.hpp"

#include "base/files.hpp"
#include "base/hash.hpp"
#include "launcher/display/descriptions.hpp"

namespace drover::launcher {

SupervisorBuild SupervisorBuild::load() {
  const std::string path = program_directory() / "drover-supervisor";
  return {.path = path, .hash = hash_file(path)};
}

Dialer::Dialer(Loop& loop, Access access, Duration patience)
    : notice([](const std::string& text) { show(2, describe_notice("drover", text)); }),
      loop_(loop),
      access_(std::move(access)),
      patience_(patience),
      slot_freed_(loop) {}

Task<std::shared_ptr<Connection>> Dialer::connect(HostSpec host) {
  const int most = may_prompt(access_) ? 1 : most_at_once;
  while (connecting_ >= most) co_await slot_freed_.wait();
  ++connecting_;
  std::shared_ptr<Connection> connection;
  std::exception_ptr failure;
  try {
    connection =
        co_await drover::launcher::connect(loop_, queries_, access_, std::move(host), patience_);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  --connecting_;
  slot_freed_.notify();
  if (failure) std::rethrow_exception(failure);
  for (const std::string& key : connection->new_keys)
    notice(strf("recorded the new host key of {} in known_hosts", key));
  co_return connection;
}

Task<bool> Dialer::begin_first_upload() {
  if (first_upload_ == Upload::awaited) {
    first_upload_ = Upload::under_way;
    upload_deadline_.set(5s, [this] { end_first_upload(); });
    co_return true;
  }
  while (first_upload_ == Upload::under_way) co_await uploaded_.wait();
  co_return false;
}

void Dialer::end_first_upload() {
  first_upload_ = Upload::over;
  uploaded_.notify();
}

}  // namespace drover::launcher
