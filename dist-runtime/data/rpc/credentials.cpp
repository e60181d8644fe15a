#include "dist-runtime/data/rpc/credentials.hpp"

#include "base/certificates.hpp"

namespace drover::data {

Credentials obtain_credentials(ControlChannel& channel, const protocol::JobConfig& job) {
  if (!job.encrypted) return {.secret = job.secret};
  const KeyPair keys = KeyPair::generate();
  channel.send(protocol::CertificateRequest{keys.public_key});
  return {.secret = job.secret,
          .tls = {{keys.private_key, channel.receive<protocol::Certificate>()}}};
}

}  // namespace drover::data
