#pragma once

// Keys and certificates for mutual TLS, made by OpenSSL. All are PEM, and stay in memory.

#include <memory>
#include <string>

namespace drover {

/// The name in every certificate. Its authority, and not its name, shows which job it belongs to.
inline constexpr const char* certified_name = "drover";

struct KeyPair {
  static KeyPair generate();

  std::string private_key;
  std::string public_key;
};

/// Its certificates are valid at any date, so that hosts' clocks do not matter. Its key is never
/// given out.
class CertificateAuthority {
 public:
  CertificateAuthority();

  const std::string& certificate() const { return certificate_; }
  /// A certificate for a server or a client. Throws if the text is no public key.
  std::string certify(const std::string& public_key);

 private:
  struct Key;
  std::shared_ptr<Key> key_;
  std::string certificate_;
  long serial_ = 1;
};

}  // namespace drover
