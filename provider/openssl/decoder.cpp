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

struct Start {
  Start(const ProviderContext& provider, OSSL_CORE_BIO* in)
      : size(read_fully(provider, in, data)) {}
  Bytes bytes() const { return Bytes(data).first(size); }

  Wiped<std::array<uint8_t, kIdentifyingBytes>> data{};
  size_t size;
};

std::unique_ptr<Key> parse_key(ProviderContext& provider, Algorithm algorithm, bool is_private,
                               Bytes der) {
  auto key = std::make_unique<Key>(provider, algorithm);
  (is_private ? parse_private_key_info : parse_public_key_info)(der, *key);
  return key;
}

std::unique_ptr<Key> read_key(ProviderContext& provider, Algorithm algorithm, bool is_private,
                              const Start& start, OSSL_CORE_BIO* in) {
  const size_t size = std::max(declared_size(start.bytes()), start.size);
  if (size > kMaxEncodedKeyBytes)
    throw Error(Reason::invalid_key, "its encoding is longer than 4096 bytes");
  Wiped<std::array<uint8_t, kMaxEncodedKeyBytes>> der{};
  std::ranges::copy(start.bytes(), der.begin());
  const size_t rest =
      read_fully(provider, in, std::span(der).subspan(start.size, size - start.size));
  return parse_key(provider, algorithm, is_private, Bytes(der).first(start.size + rest));
}

// Returning 1 without calling back passes the input on to the next decoder.
int decode(ProviderContext& provider, Algorithm algorithm, bool is_private, OSSL_CORE_BIO* in,
           OSSL_CALLBACK* callback, void* argument) {
  const Start start(provider, in);
  if (!announces(algorithm, is_private, start.bytes())) return 1;
  return provider.guard([&] {
    std::unique_ptr<Key> key = read_key(provider, algorithm, is_private, start, in);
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

std::optional<Algorithm> announced_algorithm(bool is_private, Bytes start) {
  for (size_t index = 0; index < Algorithm::kFips205Count; ++index) {
    if (announces({index}, is_private, start)) return Algorithm{index};
  }
  return std::nullopt;
}

void screen_der(ProviderContext& provider, OSSL_CORE_BIO* in) {
  const Start start(provider, in);
  for (const bool is_private : {true, false}) {
    if (const auto algorithm = announced_algorithm(is_private, start.bytes()))
      read_key(provider, *algorithm, is_private, start, in);
  }
}

// It reads no further than OpenSSL's own PEM reader would, and of another key only the first line.
void screen_pem(ProviderContext& provider, OSSL_CORE_BIO* in) {
  Wiped<std::array<char, 256>> buffer{};
  std::string_view line;
  const auto next_line = [&] { return !(line = provider.read_line(in, buffer)).empty(); };
  while (line.find("-----BEGIN ") == std::string_view::npos) {
    if (!next_line()) return;
  }
  const bool is_private = line.find("BEGIN PRIVATE KEY-") != std::string_view::npos;
  if (!is_private && line.find("BEGIN PUBLIC KEY-") == std::string_view::npos) return;

  constexpr int kIdentifyingCharacters = kIdentifyingBytes / 3 * 4;
  const auto* text = reinterpret_cast<const uint8_t*>(buffer.data());
  Wiped<std::array<uint8_t, kIdentifyingBytes>> start{};
  if (!next_line() || line.size() < kIdentifyingCharacters ||
      EVP_DecodeBlock(start.data(), text, kIdentifyingCharacters) < 0)
    return;
  const std::optional<Algorithm> algorithm = announced_algorithm(is_private, start);
  if (!algorithm) return;

  Wiped<std::array<uint8_t, kMaxEncodedKeyBytes>> joined{};
  size_t size = 0;
  do {
    for (const char c : line) {
      if (c > ' ' && size < joined.size()) joined[size++] = c;
    }
  } while (next_line() && !line.starts_with("-----"));
  if (size == joined.size()) return;
  Wiped<std::array<uint8_t, kMaxEncodedKeyBytes>> der{};
  const int decoded = EVP_DecodeBlock(der.data(), joined.data(), static_cast<int>(size));
  if (decoded < 0) throw Error(Reason::invalid_key, "its PEM text is not whole base64");
  parse_key(provider, *algorithm, is_private, Bytes(der).first(decoded));
}

// OSSL_STORE, through which the openssl command reads keys, discards the errors of key decoders. It
// keeps those of decoders that give DER, so these stop a malformed key of ours and pass all else
// on.
template <auto Screen>
int screen(void* provctx, OSSL_CORE_BIO* in, int, OSSL_CALLBACK*, void*, OSSL_PASSPHRASE_CALLBACK*,
           void*) {
  ProviderContext& provider = ProviderContext::from(provctx);
  return provider.guard([&] {
    Screen(provider, in);
    return 1;
  });
}

// For when another provider is to manage the key.
int export_object(void*, const void* reference, size_t size, OSSL_CALLBACK* callback,
                  void* argument) {
  if (size != sizeof(Key*)) return 0;
  return export_key(*static_cast<Key* const*>(reference), OSSL_KEYMGMT_SELECT_KEYPAIR, callback,
                    argument);
}

}  // namespace

Dispatch screening_dispatch(bool pem) {
  return {entry(OSSL_FUNC_DECODER_NEWCTX, new_decoder),
          entry(OSSL_FUNC_DECODER_FREECTX, free_decoder),
          entry(OSSL_FUNC_DECODER_DECODE, pem ? screen<screen_pem> : screen<screen_der>)};
}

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
