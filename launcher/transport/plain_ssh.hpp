#pragma once

#include "launcher/transport/ssh_settings.hpp"

namespace drover::launcher {

/// Whether libssh would treat the host just as OpenSSH does: a direct connection, keys in files of
/// their own, and only settings changed that are known to be safe. Any other changed setting, even
/// one from a future OpenSSH, makes it false.
bool is_plain(const SshSettings& settings, const SshSettings& defaults);

}  // namespace drover::launcher
