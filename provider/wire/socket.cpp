#include "provider/wire/socket.h"

#include "provider/base/error.h"

namespace hashgrove::protocol {

SocketAddress::SocketAddress(const std::string& name)
    : size_(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size())) {
  if (name.empty() || name == "@" || name.size() >= sizeof address_.sun_path)
    throw Error(Reason::invalid_setting, "a socket's path or @name must have 1 to 107 bytes");
  name.copy(address_.sun_path, name.size());
  if (name[0] == '@') address_.sun_path[0] = '\0';
}

KeptDescriptor connect_to(const std::string& name) {
  const SocketAddress address(name);
  KeptDescriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connection && connect(connection.number(), address.get(), address.size()) != 0) {
    const int cause = errno;
    connection = KeptDescriptor();
    errno = cause;
  }
  return connection;
}

}  // namespace hashgrove::protocol
