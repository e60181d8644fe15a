#pragma once

#include "launcher/transport/ssh_settings.hpp"

namespace drover {

/// Whether libssh would treat the host just as OpenSSH does: a direct connection, keys in files of
/// their own, and no setting changed but those that are known to be safe. Any other, also one that
/// OpenSSH has yet to invent, makes it false.
bool is_plain(const SshSettings& settings, const SshSettings& defaults);

}  // namespace drover
