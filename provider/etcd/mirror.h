// This process's copy of a store in etcd, and its watch for a cluster that has gone back in time.
//
// A restore shows as a revision, a key or a count that is older than one seen before. Whoever sees
// that raises the store's generation, which makes every count one that waits to be adopted, and
// puts back what it knows.
#pragma once

#include "provider/etcd/layout.h"
#include "provider/etcd/local_folder.h"
#include "provider/etcd/transaction.h"

namespace hashgrove::etcd {

class Mirror {
 public:
  Mirror(const Settings& settings, OSSL_LIB_CTX* library);

  const StoreKey& store_key() const;

  // Brings the copy up to date. It stays as it was if this throws.
  void refresh(const StillWanted& wanted);
  std::chrono::steady_clock::duration age() const;

  // From the copy.
  Entry find(const std::string& name) const;
  std::vector<KeyId> key_ids() const;
  uint64_t generation() const;
  // Throws if no store has been seen.
  const LocalFolder& local() const;

  // Runs the body until its transaction is made, in a cluster that is not behind what we have seen.
  // `names` are those that it is sure to read. It makes the store if there is none.
  void change(const std::vector<std::string>& names, const StillWanted& wanted,
              const std::function<void(Transaction&)>& body);
  // The same for a body that may change a tall key's ranges, which are never behind ours either.
  // They are in the local folder too by the time that this returns.
  enum class Damage : uint8_t { refuse, replace };
  void change_ranges(const KeyRecord& key, const StillWanted& wanted, Damage damage,
                     const std::function<void(Transaction&, SharedRanges&)>& body);

 private:
  bool find_store(const StillWanted& wanted);
  bool try_refresh(const StillWanted& wanted);
  bool has_our_past(const StillWanted& wanted);
  bool mend_keys(const Entries& fetched, bool whole, Position now, const StillWanted& wanted);
  bool mend_ranges(const Entries& fetched, bool whole, const StillWanted& wanted);
  static bool put_back(Transaction& transaction, const KeyId& count_id, const Ranges& ours);
  static void declare_restored(Transaction& transaction, uint64_t generation);
  Position prepare(const StillWanted& wanted);
  std::optional<Transaction> begin_in_step(const std::vector<std::string>& names,
                                           const StillWanted& wanted);
  Transaction begin(std::vector<std::string> names, const StillWanted& wanted);

  Gateway gateway_;
  std::optional<StoreKey> store_key_;
  std::mutex refreshing_;  // whoever holds it may read what follows without `mutex_`
  mutable std::mutex mutex_;
  std::string format_;                // set once
  std::optional<LocalFolder> local_;  // with it
  Entries entries_;
  std::string newest_;  // the name of the one that changed last
  Position position_;
  std::optional<std::chrono::steady_clock::time_point> refreshed_;
};

}  // namespace hashgrove::etcd
