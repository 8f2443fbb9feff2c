// The contents of a key store's files, in version 1 of its format. docs/keys.md has their layout.
// Decoding throws Reason::bad_key_store, with what is wrong but without the file's name.
#pragma once

#include <sys/types.h>

#include <set>

#include "provider/keys/reference.h"
#include "provider/keys/secure_bytes.h"

namespace hashgrove {

inline constexpr size_t kMaxUsersOfKey = 1024;
inline constexpr size_t kMaxRecordBytes = 16 << 10;

inline constexpr std::string_view kStoreFormat = "hashgrove key store 1\n";
void check_store_format(Bytes contents);

struct KeyRecord {
  KeyReference reference;
  SecureBytes secret;    // a FIPS 205 private key, or a tall key's seed
  uint64_t created = 0;  // in seconds since 1970
  std::set<uid_t> allowed;
  std::set<uid_t> denied;  // of root and the store's owner, who need no allowing

  bool allows(uid_t user, uid_t owner) const {
    return !denied.contains(user) && (user == 0 || user == owner || allowed.contains(user));
  }
  bool stateful() const { return reference.tall_set() && reference.tall_set()->stateful(); }
  // Empty for a key without a limit.
  std::optional<uint64_t> signatures_left(uint64_t made) const;
  // Keys that share one-time keys share a count.
  KeyId count_id() const;

  SecureBytes encode() const;
  static KeyRecord decode(Bytes contents);
};

struct CountRecord {
  KeyId id{};
  uint64_t signatures = 0;  // of a stateful key, the next index
  Sha256 home{};            // of a stateful key, the very file that this was written to

  SecureBytes encode() const;
  static CountRecord decode(Bytes contents);
};

}  // namespace hashgrove
