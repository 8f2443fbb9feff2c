// Sealing a store's secrets under its store key, with libcrypto's AES-256-GCM.
#pragma once

#include <openssl/types.h>

#include <mutex>

#include "provider/keys/key_id.h"
#include "provider/keys/secure_bytes.h"

namespace hashgrove {

class StoreKey {
 public:
  // The file is read once, on first use, so it may be a pipe.
  StoreKey(std::string path, OSSL_LIB_CTX* library) : path_(std::move(path)), library_(library) {}

  const std::string& path() const { return path_; }

  // A nonce, the ciphertext and the tag. It opens only with the same `purpose`.
  std::vector<uint8_t> seal(Bytes secret, Bytes purpose) const;
  // Empty if it was sealed under another key, or changed.
  std::optional<SecureBytes> open(Bytes sealed, Bytes purpose) const;

 private:
  const uint8_t* key() const;
  bool crypt(bool encrypt, Bytes nonce, Bytes purpose, Bytes in, uint8_t* out, uint8_t* tag) const;

  const std::string path_;
  OSSL_LIB_CTX* const library_;
  mutable std::mutex mutex_;
  mutable SecureBytes key_;
};

}  // namespace hashgrove
