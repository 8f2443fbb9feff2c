// EVP would fetch the hash from a library context, which a key's decoder may be in the middle of.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "provider/keys/key_id.h"

#include <openssl/sha.h>

#include <charconv>

#include "cpu/core/hash/secret.h"

namespace hashgrove {

Sha256 sha256(std::initializer_list<Bytes> parts) {
  Wiped<SHA256_CTX> context{};
  SHA256_Init(&context);
  for (const Bytes part : parts) SHA256_Update(&context, part.data(), part.size());
  Sha256 hash;
  SHA256_Final(hash.data(), &context);
  return hash;
}

// OpenSSL's own is in capitals, unlike sha256sum's.
std::string to_hex(Bytes bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const uint8_t byte : bytes) hex.append({kDigits[byte >> 4], kDigits[byte & 15]});
  return hex;
}

std::optional<KeyId> key_id_from_hex(std::string_view hex) {
  KeyId id{};
  if (hex.size() != 2 * id.size()) return std::nullopt;
  for (size_t i = 0; i < id.size(); ++i) std::from_chars(&hex[2 * i], &hex[2 * i] + 2, id[i], 16);
  return to_hex(id) == hex ? std::optional(id) : std::nullopt;
}

}  // namespace hashgrove
