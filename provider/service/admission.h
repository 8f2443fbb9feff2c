// Whom the service serves, besides its own user and root. It is asked at each connection.
#pragma once

#include <unistd.h>

#include <functional>

#include "provider/store/key_store.h"

namespace hashgrove::service {

struct Admission {
  std::function<KeyStore::Right(uid_t)> of_others = [](uid_t) { return KeyStore::Right::none; };

  KeyStore::Right of(uid_t user) const {
    return user == 0 || user == geteuid() ? KeyStore::Right::all : of_others(user);
  }
};

}  // namespace hashgrove::service
