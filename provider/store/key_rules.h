// What a change does to a key's record and count, in any kind of store.
#pragma once

#include <algorithm>
#include <deque>
#include <nlohmann/json_fwd.hpp>

#include "provider/store/key_store.h"

namespace hashgrove {

// A store keeps this under its store key, so that no two of its keys have different ones.
inline constexpr std::string_view kSealText = "hashgrove seal";
// What a key's sealed secret is bound to.
Sha256 purpose_of(const KeyRecord& record);

// The record to keep. These two check its limits.
KeyRecord on_arrival(std::optional<KeyRecord> old, KeyRecord record, const Arrival& arrival);
void change_rights(KeyRecord& record, const std::vector<User>& users, KeyStore::Right right,
                   uid_t owner);

// For the log.
nlohmann::ordered_json details_of(const KeyRecord& record, const Arrival& arrival);
nlohmann::ordered_json details_of(const std::vector<User>& users, KeyStore::Right right);
std::string line_for_log(const char* event, const KeyId& id, const std::string& label,
                         const nlohmann::ordered_json& details, const User& user);

inline uint64_t saturated_sum(uint64_t a, uint64_t b) { return a + std::min(b, UINT64_MAX - a); }

// Keys of one seed share their ranges, though one may be of a lower tree than the others.
Ranges within(Ranges ranges, const TallSet& set);
// From 1 to `most`. Throws if the key is spent.
std::deque<uint64_t> take_indices(const KeyRecord& key, Ranges& ranges, uint64_t most);
void check_exported_whole(std::optional<uint64_t> take);

// A FIPS 205 key's. `before` is empty if it is lost.
uint64_t adopted_count(const KeyRecord& key, std::optional<uint64_t> before,
                       const Adoption& adoption);
// `living` says that no signature can have been made past these ranges.
void adopt_ranges(const KeyRecord& key, Ranges& ranges, const Adoption& adoption, bool ready,
                  bool living);

}  // namespace hashgrove
