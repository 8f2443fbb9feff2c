// Keys as `hashgrove key list --json` shows them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "provider/store/key_store.h"

namespace hashgrove {

nlohmann::ordered_json key_row(const ListedKey& key);

// Calls `each` for the store's keys in order, from that ID on, until it returns false.
void for_each_key(const KeyStore& store, const KeyId& from, bool may_wait,
                  const std::function<bool(const ListedKey&)>& each);

}  // namespace hashgrove
