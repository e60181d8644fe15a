#pragma once

#include <optional>
#include <string>

#include "dist-runtime/data/process/control_channel.hpp"

namespace drover::data {

/// What shows that a server or a client belongs to one attempt of one job.
struct Credentials {
  struct Tls {
    std::string private_key;
    protocol::Certificate certificate;
  };

  std::string secret;
  std::optional<Tls> tls;
};

/// Makes a key, if the job is encrypted, and has the launcher certify it.
Credentials obtain_credentials(ControlChannel& channel, const protocol::JobConfig& job);

}  // namespace drover::data
