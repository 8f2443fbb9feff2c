// Whom the service serves, besides its own user and root. It is asked at each connection.
#pragma once

#include <unistd.h>

#include <functional>

#include "provider/store/key_store.h"

namespace hashgrove::service {

struct Admission {
  std::function<KeyStore::Right(const User&)> of_others = [](const User&) {
    return KeyStore::Right::none;
  };

  KeyStore::Right of(const User& user) const {
    return user.id == 0U || user.id == geteuid() ? KeyStore::Right::all : of_others(user);
  }
};

}  // namespace hashgrove::service
