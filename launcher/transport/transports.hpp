#pragma once

// The transports behind connect().

#include "launcher/transport/ssh_settings.hpp"

namespace drover::launcher {

/// Returns null if OpenSSH must decide something, such as a host key that is not on file.
Task<std::shared_ptr<Connection>> connect_with_libssh(Loop& loop, SshSettings settings,
                                                      Duration patience);
Task<std::shared_ptr<Connection>> connect_with_openssh(Loop& loop, Access access,
                                                       SshSettings settings, Duration patience);
Task<std::shared_ptr<Connection>> connect_with_srun(Loop& loop, SharedQueries& queries,
                                                    Access access, HostSpec host,
                                                    Duration patience);
std::shared_ptr<Connection> connect_locally(Loop& loop);

/// A busy sshd drops connections before the login, and those are tried again.
inline constexpr int most_ssh_tries = 8;
Task<> back_off(Loop& loop, int tries);
HostError login_refused(const SshSettings& settings, std::string_view why);

}  // namespace drover::launcher
