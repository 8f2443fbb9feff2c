// A store's entries in etcd, as docs/reference/formats.md lists them. None is ever removed, so that
// asking for what has changed finds deletions too. Reading throws Reason::bad_key_store.
#pragma once

#include "provider/etcd/messages.h"
#include "provider/store/records.h"
#include "provider/store/seal.h"

namespace hashgrove::etcd {

inline constexpr const char* kLogPrefix = "hashgrove/log/";
inline constexpr const char* kStorePrefix = "hashgrove/store/";
inline constexpr const char* kFormatName = "hashgrove/store/format";
inline constexpr const char* kGenerationName = "hashgrove/store/generation";
inline constexpr const char* kKeyPrefix = "hashgrove/store/key/";
inline constexpr const char* kCountPrefix = "hashgrove/store/count/";
inline constexpr const char* kRangesPrefix = "hashgrove/store/ranges/";

inline std::string key_name(const KeyId& id) { return kKeyPrefix + to_hex(id); }
inline std::string count_name(const KeyId& id) { return kCountPrefix + to_hex(id); }
inline std::string ranges_name(const KeyId& id) { return kRangesPrefix + to_hex(id); }
// Empty for a name of another kind.
std::optional<KeyId> id_in(std::string_view name, std::string_view prefix);

// No two stores have the same, so it tells them apart too.
std::string new_format(const StoreKey& key);
void check_format(const std::string& format, const StoreKey& key);

// How many restores have been noticed.
uint64_t generation_in(const Entry& entry);
SecureBytes encode_generation(uint64_t generation);

// A key's entry starts with a stamp, which rises with each change and outlasts a restore. A deleted
// key's has no more. Without a record this writes that.
SecureBytes encode_key(const Entry& old, const KeyRecord* record);
uint64_t stamp_of(const Entry& entry);
bool has_key(const Entry& entry);
// Throws Reason::unknown_key unless it has one.
KeyRecord key_in(const Entry& entry, const KeyId& id);

// A FIPS 205 key's, which is absent until it has signed.
uint64_t count_in(const Entry& entry, const KeyId& id);

struct SharedRanges {
  Ranges ranges;
  bool ready = false;  // they were last written as ready, and in this generation

  // Empty ranges if the entry is absent.
  static SharedRanges in(const Entry& entry, const KeyId& count_id, uint64_t generation);
  SecureBytes encode(const KeyId& count_id, uint64_t generation) const;
  // Takes in another record of them. Returns whether that was further on.
  bool absorb(const Ranges& other);
};

}  // namespace hashgrove::etcd
