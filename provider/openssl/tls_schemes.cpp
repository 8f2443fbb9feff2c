// The TLS 1.3 signature schemes, for OpenSSL 3.2 and later.

#include <openssl/prov_ssl.h>

#include "provider/openssl/operations.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

// From draft-reddy-tls-slhdsa, in the order of kSets.
constexpr unsigned kFirstCodePoint = 0x0911;

}  // namespace

int describe_tls_schemes(const Settings& settings, OSSL_CALLBACK* callback, void* argument) {
  for (size_t set = 0; set < kSetCount; ++set) {
    if (!settings.tls_sigalgs[set]) continue;
    const std::string tls_name = Algorithm{set}.tls_name();
    // Without it libssl makes a second object of this name, which hides the real one.
    const std::string oid = Algorithm{set}.dotted_oid();
    unsigned code_point = kFirstCodePoint + static_cast<unsigned>(set);
    unsigned security_bits = 8 * kSets[set].n;
    int oldest_tls = TLS1_3_VERSION;
    int no_limit = 0;
    int unsupported = -1;
    const OSSL_PARAM params[] = {text_param("tls-sigalg-iana-name", tls_name.c_str()),
                                 text_param("tls-sigalg-name", kSets[set].name),
                                 text_param("tls-sigalg-oid", oid.c_str()),
                                 OSSL_PARAM_construct_uint("tls-sigalg-code-point", &code_point),
                                 OSSL_PARAM_construct_uint("tls-sigalg-sec-bits", &security_bits),
                                 OSSL_PARAM_construct_int("tls-min-tls", &oldest_tls),
                                 OSSL_PARAM_construct_int("tls-max-tls", &no_limit),
                                 OSSL_PARAM_construct_int("tls-min-dtls", &unsupported),
                                 OSSL_PARAM_construct_int("tls-max-dtls", &unsupported),
                                 OSSL_PARAM_END};
    if (callback(params, argument) == 0) return 0;
  }
  return 1;
}

}  // namespace hashgrove::provider
