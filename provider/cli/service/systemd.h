// What `hashgrove serve` takes from systemd and tells it. Without systemd these do nothing.
#pragma once

#include "provider/service/server.h"

namespace hashgrove::cli {

std::vector<service::Listener> inherited_listeners();
// The descriptor of the one with this path, or -1.
int inherited_at(const std::vector<service::Listener>& listeners, const std::string& path);

// Has the server's loop feed the watchdog.
void feed_watchdog(service::Server::Options& options);

void announce_ready();

}  // namespace hashgrove::cli
