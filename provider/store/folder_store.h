// A key store in a folder. It keeps nothing in memory but its store key: each call opens the
// folder.
#pragma once

#include "provider/store/key_store.h"

namespace hashgrove {

class StoreFolder;
class StoreKey;

class FolderStore final : public KeyStore {
 public:
  explicit FolderStore(const Settings& settings, OSSL_LIB_CTX* library = nullptr);

  const std::string& location() const override { return folder_; }
  bool seals() const override { return store_key_ != nullptr; }
  KeyStorePointer while_wanted(StillWanted wanted) const override;
  bool owns(const std::string& path) const override;
  void check_writable() const override;
  std::string why_out_of_touch() const override;

  void add(KeyRecord record, const Arrival& arrival) const override;
  void set_right(const KeyId& id, const std::vector<User>& users, Right right) const override;
  void remove(const KeyId& id) const override;
  size_t seal() const override;

  std::vector<KeyId> ids() const override;
  ListedKey describe(const KeyId& id) const override;
  ListedKey describe_without_waiting(const KeyId& id) const override;
  Loaded load(const KeyId& id) const override;
  bool is_current(const Loaded& loaded) const override;

  std::vector<uint64_t> take_indices(const KeyRecord& key, Demand demand) const override;
  bool counts_elsewhere() const override { return false; }
  void log_signatures(const KeyRecord& key, std::span<const UsedIndex> used,
                      const User& user) const override;
  bool add_signatures(const KeyId& id, uint64_t count, bool wait) const override;
  void adopt(const KeyId& id, const Adoption& adoption) const override;
  std::optional<IndexRange> give_away(const KeyId& id, std::optional<uint64_t> take,
                                      const std::array<uint8_t, 16>& range_id) const override;

  NodeReader read_nodes(const KeyId& id) const override;
  void replace_nodes(const KeyId& id, Bytes nodes) const override;

 private:
  StoreFolder open() const;
  const StoreKey& store_key_for(const StoreFolder& folder) const;

  std::string folder_;
  bool is_default_;
  std::shared_ptr<const StoreKey> store_key_;
  StillWanted wanted_;
};

// Of a key's file of nodes in any folder of ours.
KeyStore::NodeReader read_nodes_in(const StoreFolder& folder, const KeyId& id);

}  // namespace hashgrove
