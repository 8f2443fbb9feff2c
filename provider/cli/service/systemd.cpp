#include "provider/cli/service/systemd.h"

#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "provider/base/error.h"

namespace hashgrove::cli {

std::vector<service::Listener> inherited_listeners() {
  std::vector<service::Listener> listeners;
  const int count = sd_listen_fds(1);
  for (int number = SD_LISTEN_FDS_START; number < SD_LISTEN_FDS_START + count; ++number) {
    // No other kind of socket tells who the client is.
    if (sd_is_socket(number, AF_UNIX, SOCK_STREAM, 1) <= 0)
      throw Error(Reason::invalid_setting, "each socket from systemd must be a Unix ListenStream");
    listeners.emplace_back(Descriptor(number));
  }
  return listeners;
}

int inherited_at(const std::vector<service::Listener>& listeners, const std::string& path) {
  for (const service::Listener& listener : listeners) {
    if (sd_is_socket_unix(listener.descriptor(), SOCK_STREAM, 1, path.c_str(), 0) > 0)
      return listener.descriptor();
  }
  return -1;
}

void feed_watchdog(service::Server::Options& options) {
  uint64_t microseconds = 0;
  if (sd_watchdog_enabled(0, &microseconds) <= 0) return;
  options.tick = [] { sd_notify(0, "WATCHDOG=1"); };
  options.tick_interval = std::chrono::milliseconds(1 + microseconds / 3000);
}

void announce_ready() { sd_notify(0, "READY=1"); }

}  // namespace hashgrove::cli
