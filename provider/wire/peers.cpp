#include "provider/wire/peers.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "provider/base/handles.h"

namespace hashgrove::protocol {
namespace {

constexpr uid_t kUsualOverflowUser = 65534;

// The sum of one column of a table of numbers, or nothing if the file cannot be opened.
std::optional<uint64_t> column_sum(const char* path, int column) {
  const Owned<FILE, fclose> file(std::fopen(path, "re"));
  if (!file) return std::nullopt;
  uint64_t sum = 0;
  for (char line[128]; std::fgets(line, sizeof line, file.get()) != nullptr;) {
    char* next = line;
    for (int skipped = 0; skipped < column; ++skipped) std::ignore = std::strtoull(next, &next, 10);
    sum += std::strtoull(next, &next, 10);
  }
  return sum;
}

// Without /proc nothing is known. With it, a kernel that has no user namespaces lacks the map.
bool maps_every_user() {
  const std::optional<uint64_t> mapped = column_sum("/proc/self/uid_map", 2);
  return mapped ? *mapped == UINT32_MAX : errno == ENOENT && access("/proc/self", F_OK) == 0;
}

}  // namespace

Peers Peers::of_this_process() {
  Peers peers;
  if (!maps_every_user()) {
    peers.unmapped_number_ =
        column_sum("/proc/sys/kernel/overflowuid", 0).value_or(kUsualOverflowUser);
  }
  return peers;
}

std::optional<uid_t> Peers::user_of(int socket) const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.uid == unmapped_number_) {
    return std::nullopt;
  }
  return peer.uid;
}

}  // namespace hashgrove::protocol
