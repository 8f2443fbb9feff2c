// Version 2 of HAProxy's PROXY header, by which a relay says which host it has authenticated.
#pragma once

#include <ctime>

#include "provider/base/handles.h"
#include "provider/store/users.h"

namespace hashgrove::service {

inline constexpr size_t kMaxProxyHeaderBytes = 1024;

struct RelayedHost {
  User user;
  std::optional<time_t> certificate_expiry;  // from the header's unique ID
};

// These throw Reason::not_allowed with the cause.
RelayedHost parse_proxy_header(Bytes header);
// It takes no more than the header. Empty if the relay leaves without a word, or at the stop.
std::optional<RelayedHost> receive_proxy_header(int socket, int stop_descriptor);

}  // namespace hashgrove::service
