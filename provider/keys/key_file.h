// The one reader and the one writer of key files. They need no provider.
#pragma once

#include <variant>

#include "provider/keys/foreign_key.h"
#include "provider/keys/key_format.h"

namespace hashgrove {

inline constexpr size_t kMaxKeyFileBytes = 4 << 20;

using Password = std::optional<std::span<const char>>;
// Its length, as libcrypto takes it. Throws if it is too long.
int password_size(std::span<const char> password);

// The first private key or reference in PEM, DER or PKCS#12, or the public half of the first key or
// certificate. If that first one is damaged or not ours it throws, since a later one, such as an
// issuer's, is another key.
Key read_key_file(Bytes file, KeyPart part, Password password);
// The same, but another program's XMSS or LMS key is not refused.
using AnyKey = std::variant<Key, ForeignKey>;
AnyKey read_any_key_file(Bytes file, KeyPart part, Password password);
// What read_key_file() makes of that.
Key own_key(const AnyKey& key, KeyPart part);

struct KeyFileForm {
  KeyPart part;
  bool pem = true;
  Password password = {};              // it encrypts a private key,
  const EVP_CIPHER* cipher = nullptr;  // by default as `openssl pkey -aes256` does
  OSSL_LIB_CTX* library = nullptr;
  bool legacy = false;  // see to_public_key_info()
  int iterations = 0;   // of PBKDF2, if not libcrypto's default
};

// As PKCS#8 or SubjectPublicKeyInfo. An encrypted file always has the key itself, so a reference is
// refused a password. Writing a new tall key settles where its secret lives.
void write_key_file(const Key& key, const KeyFileForm& form, BIO* out);
SecureBytes write_key_file(const Key& key, const KeyFileForm& form);

}  // namespace hashgrove
