// What `hashgrove serve` takes from systemd and tells it. Without systemd these do nothing.
#pragma once

#include "provider/service/server.h"

namespace hashgrove::cli {

std::vector<service::Listener> inherited_listeners();

// Has the server's loop feed the watchdog.
void feed_watchdog(service::Server::Options& options);

void announce_ready();

}  // namespace hashgrove::cli
