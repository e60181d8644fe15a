#pragma once

// The transports behind connect().

#include "launcher/transport/transport.hpp"

namespace drover {

Task<std::shared_ptr<Connection>> connect_with_libssh(Loop& loop, Access access, HostSpec host,
                                                      Duration patience);
Task<std::shared_ptr<Connection>> connect_with_openssh(Loop& loop, Access access, HostSpec host,
                                                       Duration patience);
std::shared_ptr<Connection> connect_with_srun(Loop& loop, const Access& access,
                                              const HostSpec& host);
std::shared_ptr<Connection> connect_locally(Loop& loop);

/// A busy sshd drops connections before the login, and those are tried again.
inline constexpr int most_ssh_tries = 8;
Task<> back_off(Loop& loop, int tries);
/// Whether OpenSSH's errors tell of such a drop.
bool tells_of_drop(std::string_view errors);

}  // namespace drover
