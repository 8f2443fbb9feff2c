// The key store: a folder, or etcd. Any number of threads and processes may make
// calls at once. Each change is atomic and durable, and is logged no later than it is made.
#pragma once

#include <openssl/types.h>

#include <chrono>

#include "provider/config/settings.h"
#include "provider/store/file_lock.h"
#include "provider/store/records.h"

namespace hashgrove {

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

// How many indices.
struct Demand {
  uint64_t fewest = 1;
  uint64_t most = 1;
};

struct UsedIndex {
  uint64_t index;
  std::string message;  // its name
};

class KeyStore;
using KeyStorePointer = std::shared_ptr<const KeyStore>;

class KeyStore {
 public:
  virtual ~KeyStore() = default;

  // The same store, whose calls may be given up while they wait.
  virtual KeyStorePointer while_wanted(StillWanted wanted) const = 0;

  // For messages, and to tell two stores apart.
  virtual const std::string& location() const = 0;
  // Whether writing a file at this path would change the store.
  virtual bool owns(const std::string& path) const = 0;
  // Whether the secrets that it is given are sealed.
  virtual bool seals() const = 0;
  // Throws if add() is sure to, for a caller about to spend hours on a key. It makes nothing.
  virtual void check_writable() const = 0;
  // For the service: from now on, reading a key waits for no other machine.
  virtual void follow() const {}
  // Why a change that is made now would not be seen here, or empty. It does not wait.
  virtual std::string why_out_of_touch() const = 0;

  // A key that is there keeps its count, its secret and its users. A tall key that was deleted goes
  // on from its old count.
  virtual void add(KeyRecord record, const Arrival& arrival) const = 0;
  enum class Right : uint8_t { none, tls, all };
  virtual void set_right(const KeyId& id, const std::vector<User>& users, Right right) const = 0;
  virtual void remove(const KeyId& id) const = 0;
  // Returns how many keys were not sealed before.
  virtual size_t seal() const = 0;

  // In order, with those that are damaged.
  virtual std::vector<KeyId> ids() const = 0;
  virtual ListedKey describe(const KeyId& id) const = 0;
  // The same without a lock, for a tall key. Any other may have only its record.
  virtual ListedKey describe_without_waiting(const KeyId& id) const = 0;

  struct Loaded {
    KeyRecord record;
    uid_t owner;
    uid_t reader;
    std::array<uint64_t, 5> version;
  };
  // With its secret, if the store has that.
  virtual Loaded load(const KeyId& id) const = 0;
  // Whether the key's record is the one that was loaded, at little cost. A server that read it and
  // then gave up its rights keeps it, as it would a key's file.
  virtual bool is_current(const Loaded& loaded) const = 0;

  // Counts signatures of a tall key with one durable write, and returns their indices. No two calls
  // get the same. Throws if the key has too few left, or waits to be adopted.
  virtual std::vector<uint64_t> take_indices(const KeyRecord& key, Demand demand) const = 0;
  // Whether the count goes on when this machine is rolled back. To repeat nothing, a signer must
  // then have settled its message before it takes an index.
  virtual bool counts_elsewhere() const = 0;
  // Before those signatures leave.
  virtual void log_signatures(const KeyRecord& key, std::span<const UsedIndex> used,
                              const User& user) const = 0;
  // Counts signatures of a FIPS 205 key, without a sync. False if that would mean waiting, and
  // `wait` is not set.
  virtual bool add_signatures(const KeyId& id, uint64_t count, bool wait) const = 0;
  // Makes a copied count this store's own, and never lowers one.
  virtual void adopt(const KeyId& id, const Adoption& adoption) const = 0;
  // Logs that the key leaves. Of a tall key it first gives up `take` indices for good, or its last
  // range, and returns those under this ID.
  virtual std::optional<IndexRange> give_away(const KeyId& id, std::optional<uint64_t> take,
                                              const std::array<uint8_t, 16>& range_id) const = 0;

  // A tall key's nodes, which are public and checked on each use. A reading fails, and a writing
  // does nothing, if the store cannot do it.
  using NodeReader = std::function<bool(uint64_t offset, std::span<uint8_t> out)>;
  virtual NodeReader read_nodes(const KeyId& id) const = 0;
  virtual void replace_nodes(const KeyId& id, Bytes nodes) const = 0;
};

// The one that `keys` names, or this user's own. It is not touched yet.
KeyStorePointer open_key_store(const Settings& settings, OSSL_LIB_CTX* library = nullptr);

// Only the command has the code for etcd, so that no other program takes on a network client.
using StoreOpener = KeyStorePointer (*)(const Settings&, OSSL_LIB_CTX*);
void open_etcd_with(StoreOpener opener);

}  // namespace hashgrove
