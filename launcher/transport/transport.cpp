#include <fcntl.h>

#include <random>

#include "base/text.hpp"
#include "launcher/transport/plain_ssh.hpp"
#include "launcher/transport/subprocess.hpp"
#include "launcher/transport/transports.hpp"

namespace drover::launcher {

Task<std::shared_ptr<Connection>> connect(Loop& loop, SharedQueries& queries, Access access,
                                          HostSpec host, Duration patience) {
  if (host.name == access.own_host) co_return connect_locally(loop);
  switch (access.transport) {
    case Transport::ssh:
    case Transport::openssh: {
      const SshSettings settings = co_await resolve_ssh_settings(loop, access, host, 3 * patience);
      if (access.transport == Transport::ssh) {
        const SshSettings defaults = co_await default_ssh_settings(queries, 3 * patience);
        if (is_plain(settings, defaults)) {
          auto connection = co_await connect_with_libssh(loop, settings, patience);
          if (connection) co_return connection;
        }
      }
      co_return co_await connect_with_openssh(loop, std::move(access), settings, patience);
    }
    case Transport::slurm:
      co_return co_await connect_with_srun(loop, queries, std::move(access), std::move(host),
                                           patience);
    case Transport::local:
      break;
  }
  co_return connect_locally(loop);
}

bool may_prompt(const Access& access) {
  return access.transport == Transport::openssh && Fd(open("/dev/tty", O_RDWR | O_CLOEXEC));
}

std::shared_ptr<Connection> connect_locally(Loop& loop) {
  return std::make_shared<ProgramConnection>(
      loop, [](const std::string& script) { return Spawn{.argv = {"/bin/sh", "-c", script}}; });
}

Task<> back_off(Loop& loop, int tries) {
  const auto longest = static_cast<unsigned>(std::min(50 << tries, 2000));
  co_await pause_for(loop, Duration(longest / 2 + std::random_device()() % (longest / 2)));
}

}  // namespace drover::launcher
