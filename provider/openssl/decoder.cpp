// DER to keys. The default provider's decoders have already removed PEM and encryption.

#include <openssl/core_names.h>
#include <openssl/core_object.h>

#include "provider/openssl/key_format.h"
#include "provider/openssl/operations.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

// A decoder has no state, so the provider's context serves as its own.
void* new_decoder(void* provctx) { return provctx; }
void free_decoder(void*) {}

template <bool Private>
int handles(void*, int selection) {
  if (selection == 0) return 1;
  if ((selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0) return Private;
  return !Private && (selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) != 0;
}

size_t read_fully(const ProviderContext& provider, OSSL_CORE_BIO* in, std::span<uint8_t> out) {
  size_t size = 0;
  while (size < out.size()) {
    const size_t count = provider.read(in, out.subspan(size));
    if (count == 0) break;
    size += count;
  }
  return size;
}

// What the header says the whole encoding's length is.
size_t declared_size(Bytes start) {
  if (start[1] < 0x80) return 2 + start[1];
  const size_t digits = start[1] & 0x7f;
  size_t size = 0;
  for (const uint8_t digit : start.subspan(2, digits))
    size = std::min(size << 8 | digit, kMaxEncodedKeyBytes);
  return 2 + digits + size;
}

// Returning 1 without calling back passes the input on to the next decoder.
int decode(ProviderContext& provider, Algorithm algorithm, bool is_private, OSSL_CORE_BIO* in,
           OSSL_CALLBACK* callback, void* argument) {
  Wiped<std::array<uint8_t, kIdentifyingBytes>> start{};
  const size_t start_size = read_fully(provider, in, start);
  if (!announces(algorithm, is_private, Bytes(start).first(start_size))) return 1;
  return provider.guard([&] {
    const size_t size = std::max(declared_size(start), start_size);
    if (size > kMaxEncodedKeyBytes)
      throw Error(Reason::invalid_key, "its encoding is longer than 4096 bytes");
    Wiped<std::array<uint8_t, kMaxEncodedKeyBytes>> der{};
    std::ranges::copy(start, der.begin());
    const size_t rest =
        read_fully(provider, in, std::span(der).subspan(start_size, size - start_size));
    auto key = std::make_unique<Key>(provider, algorithm);
    (is_private ? parse_private_key_info : parse_public_key_info)(
        Bytes(der).first(start_size + rest), *key);

    int type = OSSL_OBJECT_PKEY;
    const std::string name = algorithm.name();
    Key* reference = key.release();
    const OSSL_PARAM params[] = {
        OSSL_PARAM_construct_int(OSSL_OBJECT_PARAM_TYPE, &type),
        text_param(OSSL_OBJECT_PARAM_DATA_TYPE, name.c_str()),
        OSSL_PARAM_construct_octet_string(OSSL_OBJECT_PARAM_REFERENCE,
                                          static_cast<void*>(&reference), sizeof(Key*)),
        OSSL_PARAM_END};
    const int result = callback(params, argument);
    key.reset(reference);
    return result;
  });
}

template <bool Private>
struct Decoders {
  template <size_t Index>
  struct For {
    static int call(void* provctx, OSSL_CORE_BIO* in, int, OSSL_CALLBACK* callback, void* argument,
                    OSSL_PASSPHRASE_CALLBACK*, void*) {
      return decode(ProviderContext::from(provctx), {Index}, Private, in, callback, argument);
    }
  };
};

// For when another provider is to manage the key.
int export_object(void*, const void* reference, size_t size, OSSL_CALLBACK* callback,
                  void* argument) {
  if (size != sizeof(Key*)) return 0;
  return export_key(*static_cast<Key* const*>(reference), OSSL_KEYMGMT_SELECT_KEYPAIR, callback,
                    argument);
}

}  // namespace

Dispatch decoder_dispatch(Algorithm algorithm, Structure structure) {
  const bool is_private = structure == Structure::private_key;
  return {entry(OSSL_FUNC_DECODER_NEWCTX, new_decoder),
          entry(OSSL_FUNC_DECODER_FREECTX, free_decoder),
          entry(OSSL_FUNC_DECODER_DOES_SELECTION, is_private ? handles<true> : handles<false>),
          entry(OSSL_FUNC_DECODER_DECODE, is_private ? bound_to<Decoders<true>::For>(algorithm)
                                                     : bound_to<Decoders<false>::For>(algorithm)),
          entry(OSSL_FUNC_DECODER_EXPORT_OBJECT, export_object)};
}

}  // namespace hashgrove::provider
