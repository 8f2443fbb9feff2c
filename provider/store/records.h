// The contents of a key store's files. docs/reference/formats.md has their layout. Version 1 of
// each is read, and becomes version 2 when it is next written. Decoding throws
// Reason::bad_key_store, with what is wrong but without the file's name.
#pragma once

#include <set>

#include "provider/store/ranges.h"
#include "provider/store/users.h"

namespace hashgrove {

inline constexpr size_t kMaxUsersOfKey = 1024;
inline constexpr size_t kMaxLabelBytes = 64;
inline constexpr size_t kMaxRecordBytes = 256 << 10;

inline constexpr std::string_view kStoreFormat = "hashgrove key store 2\n";
// Returns whether it is that of today.
bool check_store_format(Bytes contents);

struct KeyRecord {
  KeyReference reference;
  KeyId count_id;  // keys that share one-time keys share a count
  // A FIPS 205 private key, or a tall key's seed. If `sealed` is there, only that is written. With
  // neither, the secret is in a key file, and the store only counts for it.
  SecureBytes secret = {};
  std::vector<uint8_t> sealed = {};
  uint64_t created = 0;   // in seconds since 1970
  uint64_t revision = 0;  // above that of each denial and deletion that it knows of
  std::string label = {};
  std::set<std::string> allowed = {};
  std::set<std::string> tls_only = {};  // those of `allowed` who get only handshake signatures
  std::set<std::string> denied = {};    // of root and the store's owner, who need no allowing

  static KeyRecord of(const KeyReference& reference, Bytes secret);

  bool has_secret() const { return !secret.empty() || !sealed.empty(); }
  bool stateful() const { return reference.tall_set() && reference.tall_set()->stateful(); }
  bool allows(const User& user, uid_t owner) const;
  bool allows_only_tls(const User& user) const {
    return !tls_only.empty() && (tls_only.contains(user.name) || tls_only.contains(user.number()));
  }
  void allow(const User& user, bool only_tls = false);
  void deny(const User& user, uid_t owner);

  SecureBytes encode() const;
  static KeyRecord decode(Bytes contents);
};

// A FIPS 205 key's count, and in version 1 a tall key's too.
struct CountRecord {
  KeyId id{};
  uint64_t signatures = 0;
  Sha256 home{};

  SecureBytes encode() const;
  static CountRecord decode(Bytes contents);
};

struct TallCountRecord {
  KeyId id{};
  Ranges ranges = {};
  Sha256 home{};             // of a stateful key, the very file that this was written to
  std::string witness = {};  // its folder; empty in version 1

  SecureBytes encode() const;
  static TallCountRecord decode(Bytes contents, const TallSet& set);
};

}  // namespace hashgrove
