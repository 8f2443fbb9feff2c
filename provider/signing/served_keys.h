// What a process with `service` set can learn of the service's store.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "provider/store/key_store.h"

namespace hashgrove {

// Why a reference to a key in this store would not sign under these settings. Empty if it would. A
// service that does not answer is taken to have the store that `keys` names.
std::string why_not_served(const Settings& settings, const KeyStore& store);

// The rows of the keys that this user may sign with there.
nlohmann::ordered_json served_keys(const Settings& settings);
nlohmann::ordered_json served_key(const Settings& settings, const KeyId& id);

}  // namespace hashgrove
