// What one machine keeps of a store in etcd: how far it has seen the cluster and each count go, and
// tall keys' nodes and log. It is this store's witness.
#pragma once

#include "provider/store/store_folder.h"

namespace hashgrove::etcd {

// Without a restore it only rises.
struct Position {
  uint64_t generation = 0;
  uint64_t revision = 0;

  auto operator<=>(const Position&) const = default;
};

class LocalFolder {
 public:
  // For the store that has this format entry. It lies beside the default store.
  explicit LocalFolder(const std::string& format);

  // What is missing or damaged has not been seen.
  Position position() const;
  Ranges ranges(const KeyId& count_id) const;
  std::vector<KeyId> count_ids() const;

  // These lower nothing, and are durable.
  void note(Position position) const;
  void note(const KeyId& count_id, const Ranges& ranges) const;

  StoreFolder open() const { return {path_, StoreFolder::Absent::create}; }

 private:
  SecureBytes read(const std::string& name) const;

  std::string path_;
};

}  // namespace hashgrove::etcd
