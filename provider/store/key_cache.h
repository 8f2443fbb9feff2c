// The keys of a store that this process signs with. Finding one costs a lock and a look at the
// clock, and one look at the store for each kKeyLease; counting costs an addition, and one write a
// second. No descriptor is kept, so hosts may fork and close as they like.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "provider/store/key_store.h"

namespace hashgrove {

class HeldKey {
 public:
  HeldKey(KeyStorePointer store, KeyStore::Loaded loaded);
  HeldKey(const HeldKey&) = delete;
  HeldKey& operator=(const HeldKey&) = delete;
  ~HeldKey() { write_count(true); }

  const KeyReference& reference() const { return record().reference; }
  const KeyRecord& record() const { return loaded_.record; }
  // For a process that can read the store, and so needs no allowing.
  bool denies_this_process() const { return !denied_.empty() && denied_.contains(geteuid()); }
  bool allows(const User& user) const { return record().allows(user, loaded_.owner); }

  // For a FIPS 205 key, on any thread. It waits for no lock and no disk.
  void count_signature() const noexcept;

 private:
  friend class KeyCache;
  using Time = std::chrono::steady_clock::time_point;

  void write_count(bool wait) const noexcept;

  const KeyStorePointer store_;
  const KeyStore::Loaded loaded_;
  std::set<std::optional<uid_t>> denied_;
  mutable std::atomic<uint64_t> unwritten_{0};
  mutable std::atomic<Time> next_write_{Time::min()};
};

using HeldKeyPointer = std::shared_ptr<const HeldKey>;

class KeyCache {
 public:
  // Touches no file.
  explicit KeyCache(KeyStorePointer store);
  KeyCache(const KeyCache&) = delete;
  KeyCache& operator=(const KeyCache&) = delete;
  ~KeyCache();

  const KeyStore& store() const { return *store_; }

  // Throws if the store lacks the key or cannot be used.
  HeldKeyPointer find(const KeyId& id);

  // Writes the counts that are still in memory, as the end of the process does.
  void write_counts() noexcept;
  // Wipes the keys that nobody has asked for in the last second, deleted ones among them.
  void forget_idle_keys() noexcept;

 private:
  struct Entry {
    HeldKeyPointer key;
    HeldKey::Time checked;
  };
  struct Registry;

  const KeyStorePointer store_;
  std::map<KeyId, Entry> entries_;  // under the registry's mutex
};

}  // namespace hashgrove
