// Key decoding: whatever decodes as one of our keys must encode, and decode to the same key.

#include <openssl/decoder.h>
#include <openssl/provider.h>
#include <openssl/x509.h>

#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {
namespace {

using PKey = Owned<EVP_PKEY, EVP_PKEY_free>;

// Setting a decoder up takes far longer than decoding, so there is one for all inputs.
PKey decode(Bytes der) {
  static EVP_PKEY* key = nullptr;
  static OSSL_DECODER_CTX* const kDecoder = [] {
    OSSL_PROVIDER_add_builtin(nullptr, "hashgrove-linked", OSSL_provider_init);
    insist(OSSL_PROVIDER_load(nullptr, "hashgrove-linked") != nullptr &&
           OSSL_PROVIDER_load(nullptr, "default") != nullptr);
    return OSSL_DECODER_CTX_new_for_pkey(&key, nullptr, nullptr, nullptr, 0, nullptr,
                                         "provider=hashgrove");
  }();
  const uint8_t* data = der.data();
  size_t size = der.size();
  OSSL_DECODER_from_data(kDecoder, &data, &size);
  ERR_clear_error();
  return PKey(std::exchange(key, nullptr));
}

}  // namespace

void run(Bytes input) {
  const PKey key = decode(input);
  if (!key) return;
  uint8_t* der = nullptr;
  const int size = i2d_PUBKEY(key.get(), &der);
  insist(size > 0 && EVP_PKEY_eq(key.get(), decode({der, static_cast<size_t>(size)}).get()) == 1);
  OPENSSL_free(der);
}

}  // namespace hashgrove::fuzz
