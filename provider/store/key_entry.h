// One key's record in a store, less what its witness says was taken back since it was written.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "provider/store/key_store.h"
#include "provider/store/witness.h"

namespace hashgrove {

class KeyEntry {
 public:
  KeyEntry(const StoreFolder& folder, const KeyId& id);

  // Throws if the store lacks the key, or has only what a restore brought back of a deleted one.
  KeyRecord read() const;
  // The same for either.
  KeyRecord read_even_if_deleted() const;
  bool is_deleted(const KeyRecord& record) const { return deleted_at_ > record.revision; }

  // Each needs the folder's change. The witness hears first, and then the record is written.
  void witness_denials(const std::vector<User>& users, uint64_t revision);
  void witness_deletion(uint64_t revision);
  void write(const StoreFolder::Change& change, KeyRecord record) const;

 private:
  void witness(const std::vector<std::string>& facts, uint64_t revision);

  const StoreFolder& folder_;
  const KeyId id_;
  uint64_t revision_ = 0;  // the witness's highest
  uint64_t deleted_at_ = 0;
  std::vector<std::pair<uint64_t, std::string>> denials_;
};

// Appends a line to the store's log, and syncs it. What it tells of is done only afterwards.
void log_event(const StoreFolder& folder, const char* event, const KeyId& id,
               const std::string& label, const nlohmann::ordered_json& details, const User& user);
void log_event(const StoreFolder& folder, const char* event, const KeyRecord& key,
               const nlohmann::ordered_json& details);
void log_used(const StoreFolder& folder, const KeyRecord& key, std::span<const UsedIndex> used,
              const User& user);

}  // namespace hashgrove
