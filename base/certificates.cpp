#include "base/certificates.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <vector>

#include "base/error.hpp"

namespace drover {
namespace {

void check(bool done) {
  if (done) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  fail("cannot make the job's keys: OpenSSL says {}", reason == nullptr ? "nothing" : reason);
}

template <class Object, class Free>
std::unique_ptr<Object, Free> owned(Object* object, Free free) {
  check(object != nullptr);
  return {object, free};
}

auto new_key() {
  // gRPC's threads may still use OpenSSL while a process exits, so it must not clean up then.
  check(OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1);
  return owned(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
}

/// What `write` puts into a BIO.
template <class Write>
std::string to_pem(Write write) {
  const auto buffer = owned(BIO_new(BIO_s_mem()), BIO_free);
  check(write(buffer.get()) == 1);
  std::string text(BIO_ctrl_pending(buffer.get()), 0);
  BIO_read(buffer.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

constexpr const char* authority_name = "drover attempt";

struct Subject {
  EVP_PKEY* key = nullptr;
  const char* name = nullptr;
  long serial = 0;
  std::vector<std::pair<int, std::string>> extensions;
};

std::string issue(const Subject& subject, EVP_PKEY* signer) {
  const auto certificate = owned(X509_new(), X509_free);
  X509* made = certificate.get();
  const auto name = [](const char* text) {
    auto common = owned(X509_NAME_new(), X509_NAME_free);
    check(X509_NAME_add_entry_by_txt(common.get(), "CN", MBSTRING_ASC,
                                     reinterpret_cast<const unsigned char*>(text), -1, -1, 0) == 1);
    return common;
  };
  check(X509_set_version(made, X509_VERSION_3) == 1 &&
        ASN1_INTEGER_set(X509_get_serialNumber(made), subject.serial) == 1 &&
        ASN1_TIME_set_string(X509_getm_notBefore(made), "500101000000Z") == 1 &&
        ASN1_TIME_set_string(X509_getm_notAfter(made), "99991231235959Z") == 1 &&
        X509_set_subject_name(made, name(subject.name).get()) == 1 &&
        X509_set_issuer_name(made, name(authority_name).get()) == 1 &&
        X509_set_pubkey(made, subject.key) == 1);
  for (const auto& [id, value] : subject.extensions) {
    const auto extension =
        owned(X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str()), X509_EXTENSION_free);
    check(X509_add_ext(made, extension.get(), -1) == 1);
  }
  check(X509_sign(made, signer, EVP_sha256()) > 0);
  return to_pem([&](BIO* out) { return PEM_write_bio_X509(out, made); });
}

}  // namespace

KeyPair KeyPair::generate() {
  const auto key = new_key();
  return {.private_key = to_pem([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          }),
          .public_key = to_pem([&](BIO* out) { return PEM_write_bio_PUBKEY(out, key.get()); })};
}

struct CertificateAuthority::Key {
  decltype(new_key()) own = new_key();
};

CertificateAuthority::CertificateAuthority()
    : key_(std::make_shared<Key>()),
      certificate_(issue({.key = key_->own.get(),
                          .name = authority_name,
                          .serial = 1,
                          .extensions = {{NID_basic_constraints, "critical,CA:TRUE"},
                                         {NID_key_usage, "critical,keyCertSign"}}},
                         key_->own.get())) {}

std::string CertificateAuthority::certify(const std::string& public_key) {
  const auto text =
      owned(BIO_new_mem_buf(public_key.data(), static_cast<int>(public_key.size())), BIO_free);
  const auto key = owned(PEM_read_bio_PUBKEY(text.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  return issue({.key = key.get(),
                .name = certified_name,
                .serial = ++serial_,
                .extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                               {NID_subject_alt_name, strf("DNS:{}", certified_name)}}},
               key_->own.get());
}

}  // namespace drover
