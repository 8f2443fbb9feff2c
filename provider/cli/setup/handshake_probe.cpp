#include "provider/cli/setup/handshake_probe.h"

#include <openssl/ssl.h>

#include "provider/base/algorithm.h"
#include "provider/base/error.h"
#include "provider/cli/common/private_library.h"

namespace hashgrove::cli {
namespace {

using TlsContext = Owned<SSL_CTX, SSL_CTX_free>;

struct Identity {
  PKey key;
  Owned<X509, X509_free> certificate{X509_new()};

  bool make(const char* algorithm) {
    const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> generator(
        EVP_PKEY_CTX_new_from_name(nullptr, algorithm, nullptr));
    EVP_PKEY* made = nullptr;
    if (!generator || EVP_PKEY_keygen_init(generator.get()) <= 0 ||
        EVP_PKEY_generate(generator.get(), &made) <= 0)
      return false;
    key.reset(made);
    X509* own = certificate.get();
    return own != nullptr && X509_gmtime_adj(X509_getm_notBefore(own), 0) != nullptr &&
           X509_gmtime_adj(X509_getm_notAfter(own), 60) != nullptr &&
           X509_set_pubkey(own, made) == 1 && X509_sign(own, made, nullptr) > 0;
  }
};

// Both ends are here, in memory. `schemes` replaces the configuration's list, unless it is null.
bool shakes_hands(const Identity& identity, const char* schemes) {
  const TlsContext context(SSL_CTX_new(TLS_method()));
  if (!context || (schemes != nullptr && SSL_CTX_set1_sigalgs_list(context.get(), schemes) != 1))
    return false;
  const Owned<SSL, SSL_free> client(require(SSL_new(context.get()), "starting a handshake"));
  const Owned<SSL, SSL_free> server(require(SSL_new(context.get()), "starting a handshake"));
  BIO* ends[2] = {};
  if (SSL_use_certificate(server.get(), identity.certificate.get()) != 1 ||
      SSL_use_PrivateKey(server.get(), identity.key.get()) != 1 ||
      BIO_new_bio_pair(&ends[0], 256 << 10, &ends[1], 256 << 10) != 1) {
    return false;
  }
  SSL_set_bio(client.get(), ends[0], ends[0]);
  SSL_set_bio(server.get(), ends[1], ends[1]);
  constexpr int kMostFlights = 4;
  for (int flight = 0; flight < kMostFlights; ++flight) {
    if (SSL_connect(client.get()) == 1) return true;
    if (const int result = SSL_accept(server.get());
        SSL_get_error(server.get(), result) == SSL_ERROR_SSL)
      break;
  }
  return false;
}

}  // namespace

// A policy may allow only some sets, so one that works is enough. The quick `f` sets go first.
Verdict probe_handshake(const Settings& settings) {
  if (OPENSSL_version_major() == 3 && OPENSSL_version_minor() < 2) return {};
  Verdict verdict;
  bool is_the_list = false;
  for (size_t turn = 0; turn < kSetCount; ++turn) {
    const size_t set = turn < kSetCount / 2 ? 2 * turn + 1 : 2 * turn - kSetCount;
    if (!settings.tls_sigalgs[set]) continue;
    Identity identity;
    const bool made = identity.make(kSets[set].name);
    if (made && shakes_hands(identity, nullptr)) return {};
    const std::string errors = openssl_errors();
    if (verdict.problem.empty())
      verdict = {"no TLS handshake works with an SLH-DSA key: " + errors,
                 "allow TLS 1.3 and SLH-DSA in the system's TLS policy", ""};
    if (made && !is_the_list && shakes_hands(identity, kSets[set].name)) {
      is_the_list = true;
      verdict = {
          "no TLS handshake works, because the configuration's SignatureAlgorithms has no SLH-DSA "
          "scheme",
          std::string("add the sets that you use to that list, as in :") + kSets[set].name, ""};
    }
    ERR_clear_error();
  }
  return verdict;
}

}  // namespace hashgrove::cli
