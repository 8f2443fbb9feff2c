// The key store of docs/keys.md. It keeps nothing in memory: each call opens the folder, and any
// number of threads and processes may make calls at once. Each change is atomic and durable.
#pragma once

#include <chrono>
#include <functional>

#include "provider/config/settings.h"
#include "provider/store/records.h"

namespace hashgrove {

// A signer may trust a key that it has read for this long. A change waits as long before it
// returns, and is then in force everywhere.
inline constexpr std::chrono::milliseconds kKeyLease{20};

struct ListedKey {
  KeyId id{};
  std::optional<KeyRecord> record;  // without its secret; empty if it is damaged
  std::vector<uid_t> signers;
  std::optional<uint64_t> signatures;  // empty if the count is damaged
  bool needs_adopting = false;
  std::string problem;
};

class KeyStore {
 public:
  // The one that `keys` names, or this user's own. It is not touched yet.
  explicit KeyStore(const Settings& settings);

  // For messages.
  const std::string& location() const { return folder_; }
  // Whether writing a file at this path would change the store.
  bool owns(const std::string& path) const;
  // Throws if add() is sure to, for a caller about to spend hours on a key. It makes nothing.
  void check_writable() const;

  // A key that is there keeps its count and its users, and gains the record's. A tall key that
  // was deleted goes on from its old count.
  void add(KeyRecord record, Bytes nodes = {}) const;
  void set_allowed(const KeyId& id, const std::vector<uid_t>& users, bool allowed) const;
  void remove(const KeyId& id) const;
  std::vector<KeyId> ids() const;
  std::vector<ListedKey> list() const;

  struct Loaded {
    KeyRecord record;
    uid_t owner;
    uid_t reader;
    std::array<uint64_t, 5> version;
  };
  Loaded load(const KeyId& id) const;

  // Counts one signature of a tall key on disk, and returns the count before it. No two calls get
  // the same. Throws if the key is spent, or if it is stateful and its count is a copy.
  uint64_t take_index(const KeyRecord& key) const;
  // Counts signatures of a FIPS 205 key, without a sync. False if another is doing so and `wait`
  // is not set.
  bool add_signatures(const KeyId& id, uint64_t count, bool wait) const;
  // Makes a copied count this store's own. It becomes `skip` more than it was, and at least
  // `least`, without which a damaged count is refused. Returns the count.
  uint64_t adopt(const KeyId& id, uint64_t skip, std::optional<uint64_t> least) const;

  // Whether the key's record is the one that was loaded, at little cost. A server that read it and
  // then gave up its rights keeps it, as it would a key's file.
  bool is_current(const Loaded& loaded) const;

  // A tall key's nodes, which are public and checked on each use. A reading fails, and a writing
  // does nothing, if the store cannot do it.
  using NodeReader = std::function<bool(uint64_t offset, std::span<uint8_t> out)>;
  NodeReader read_nodes(const KeyId& id) const;
  void replace_nodes(const KeyId& id, Bytes nodes) const;

 private:
  std::string folder_;
};

}  // namespace hashgrove
