// What OpenSSL has of a key: it starts empty, and is filled in later.
#pragma once

#include "provider/keys/key_file.h"
#include "provider/openssl/provider_context.h"

namespace hashgrove::provider {

// The parameter that names a tall key's set.
inline constexpr const char* kSet = "set";

struct KeyObject {
  ProviderContext& provider;
  Algorithm algorithm;
  std::optional<Key> contents = {};

  // Throws if it is empty.
  const Key& key() const {
    if (!contents) throw Error(Reason::invalid_key, "the key is empty");
    return *contents;
  }
  bool has_secret() const { return contents && contents->has_secret(); }
  bool can_sign() const { return contents && contents->can_sign(); }
};

}  // namespace hashgrove::provider
