// The service's Unix socket.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <string>

#include "cpu/core/contract/kept_descriptor.h"

namespace hashgrove::protocol {

// A path, or `@name` for an abstract socket, which a chroot does not hide.
class SocketAddress {
 public:
  // Throws if the name does not fit.
  explicit SocketAddress(const std::string& name);

  bool is_abstract() const { return address_.sun_path[0] == '\0'; }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{AF_UNIX, {}};
  socklen_t size_;
};

// The socket is non-blocking. On failure it is invalid, and errno says why.
KeptDescriptor connect_to(const std::string& name);

inline bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace hashgrove::protocol
