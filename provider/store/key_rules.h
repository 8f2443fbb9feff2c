// What a change does to a key's record and count, in any kind of store.
#pragma once

#include <algorithm>
#include <nlohmann/json_fwd.hpp>

#include "provider/base/error.h"
#include "provider/store/key_store.h"

namespace hashgrove {

class StoreKey;

// A store keeps this under its store key, so that no two of its keys have different ones.
inline constexpr std::string_view kSealText = "hashgrove seal";
// What a key's sealed secret is bound to.
Sha256 purpose_of(const KeyRecord& record);

// Gives a sealed record its secret. False if it does not open with this store key.
bool unseal(KeyRecord& record, const StoreKey& key);

// The record to keep. These two check its limits.
KeyRecord on_arrival(std::optional<KeyRecord> old, KeyRecord record, const Arrival& arrival);
void change_rights(KeyRecord& record, const std::vector<User>& users, KeyStore::Right right,
                   uid_t owner);

// For the log.
nlohmann::ordered_json details_of(const KeyRecord& record, const Arrival& arrival);
nlohmann::ordered_json details_of(const std::vector<User>& users, KeyStore::Right right);
nlohmann::ordered_json details_of(const IndexRange& exported);
nlohmann::ordered_json details_of(const KeyRecord& key, const Ranges& adopted);
nlohmann::ordered_json entry_for_log(const char* event, const KeyId& id, const std::string& label,
                                     const nlohmann::ordered_json& details, const User& user);
std::string as_line(const nlohmann::ordered_json& entry);

inline uint64_t saturated_sum(uint64_t a, uint64_t b) { return a + std::min(b, UINT64_MAX - a); }

// Keys of one seed share their ranges, though one may be of a lower tree than the others.
Ranges within(Ranges ranges, const TallSet& set);
// Throws if too few are left.
std::vector<uint64_t> take_from(Ranges& ranges, const KeyRecord& key, Demand demand);
Error spent_error(const KeyRecord& key);
Error too_few_error(const KeyId& id, uint64_t left, uint64_t needed);
void check_exported_whole(std::optional<uint64_t> take);

// A FIPS 205 key's. `before` is empty if it is lost.
uint64_t adopted_count(const KeyRecord& key, std::optional<uint64_t> before,
                       const Adoption& adoption);
// `living` says that no signature can have been made past these ranges.
void adopt_ranges(const KeyRecord& key, Ranges& ranges, const Adoption& adoption, bool ready,
                  bool living);

}  // namespace hashgrove
