// The key store of docs/keys.md. It keeps nothing in memory but its store key: each call opens the
// folder, and any number of threads and processes may make calls at once. Each change is atomic and
// durable, and is logged before it is made.
#pragma once

#include <openssl/types.h>

#include <chrono>

#include "provider/config/settings.h"
#include "provider/store/file_lock.h"
#include "provider/store/records.h"

namespace hashgrove {

class StoreFolder;
class StoreKey;

// A signer may trust a key that it has read for this long. A change waits as long before it
// returns, and is then in force everywhere.
inline constexpr std::chrono::milliseconds kKeyLease{20};

struct ListedKey {
  KeyId id{};
  std::optional<KeyRecord> record;  // empty if it is damaged; its secret is overwritten
  uid_t owner = 0;
  std::optional<uint64_t> signatures;  // empty if the count is damaged
  std::optional<Ranges> ranges;        // of a tall key
  bool needs_adopting = false;
  bool deleted = false;  // a restore has brought its file back
  std::string problem;
};

// How a key comes to a store.
struct Arrival {
  const char* event;
  // Whether its seed was drawn here. Any other stateful key may have signed, and so waits to be
  // adopted unless the store has its count, or it brings a range.
  bool fresh = false;
  std::optional<IndexRange> range = {};
  std::vector<User> allowed = {};
  std::vector<User> allowed_for_tls = {};
  Bytes nodes = {};
};

struct Adoption {
  uint64_t skip = 0;                   // from the highest record that survives
  std::optional<uint64_t> count = {};  // above each index that was used
  std::optional<uint64_t> after = {};  // the index of the newest signature
  std::optional<uint64_t> end = {};    // the lowest index that was exported since the backup
  bool force = false;
};

class KeyStore {
 public:
  // The one that `keys` names, or this user's own. It is not touched yet.
  explicit KeyStore(const Settings& settings, OSSL_LIB_CTX* library = nullptr);
  // The same store, whose calls may be given up while they wait for a lock.
  KeyStore while_wanted(StillWanted wanted) const;

  // For messages, and to tell two stores apart.
  const std::string& location() const { return folder_; }
  // Whether writing a file at this path would change the store.
  bool owns(const std::string& path) const;
  // Whether the secrets that it is given are sealed.
  bool seals() const { return store_key_ != nullptr; }
  // Throws if add() is sure to, for a caller about to spend hours on a key. It makes nothing.
  void check_writable() const;

  // A key that is there keeps its count, its secret and its users. A tall key that was deleted goes
  // on from its old count.
  void add(KeyRecord record, const Arrival& arrival) const;
  enum class Right : uint8_t { none, tls, all };
  void set_right(const KeyId& id, const std::vector<User>& users, Right right) const;
  void remove(const KeyId& id) const;
  // Returns how many keys were not sealed before.
  size_t seal() const;

  // In order, with those that are damaged.
  std::vector<KeyId> ids() const;
  ListedKey describe(const KeyId& id) const;
  // The same without a lock, for a tall key. Any other has only its record.
  ListedKey describe_without_waiting(const KeyId& id) const;

  struct Loaded {
    KeyRecord record;
    uid_t owner;
    uid_t reader;
    std::array<uint64_t, 5> version;
  };
  // With its secret, if the store has that.
  Loaded load(const KeyId& id) const;
  // Whether the key's record is the one that was loaded, at little cost. A server that read it and
  // then gave up its rights keeps it, as it would a key's file.
  bool is_current(const Loaded& loaded) const;

  // Counts one signature of a tall key on disk, and returns its index. No two calls get the same.
  // Throws if the key is spent, or waits to be adopted.
  uint64_t take_index(const KeyRecord& key) const;
  // Before that signature leaves.
  void log_signature(const KeyRecord& key, uint64_t index, const std::string& message,
                     const User& user) const;
  // Counts signatures of a FIPS 205 key, without a sync. False if another is doing so and `wait`
  // is not set.
  bool add_signatures(const KeyId& id, uint64_t count, bool wait) const;
  // Makes a copied count this store's own, and never lowers one.
  void adopt(const KeyId& id, const Adoption& adoption) const;
  // Logs that the key leaves. Of a tall key it first gives up `take` indices for good, or its last
  // range, and returns those under this ID.
  std::optional<IndexRange> give_away(const KeyId& id, std::optional<uint64_t> take,
                                      const std::array<uint8_t, 16>& range_id) const;

  // A tall key's nodes, which are public and checked on each use. A reading fails, and a writing
  // does nothing, if the store cannot do it.
  using NodeReader = std::function<bool(uint64_t offset, std::span<uint8_t> out)>;
  NodeReader read_nodes(const KeyId& id) const;
  void replace_nodes(const KeyId& id, Bytes nodes) const;

 private:
  StoreFolder open() const;
  const StoreKey& store_key_for(const StoreFolder& folder) const;

  std::string folder_;
  bool is_default_;
  std::shared_ptr<const StoreKey> store_key_;
  StillWanted wanted_;
};

}  // namespace hashgrove
