#include "provider/service/listener.h"

#include "provider/base/error.h"
#include "provider/wire/socket.h"

namespace hashgrove::service {
namespace {

[[noreturn]] void throw_taken(const std::string& name) {
  throw Error(Reason::invalid_setting, "another service is listening on " + name);
}

// A killed service leaves its socket behind. Anything else at the path is not ours to remove.
void remove_stale_socket(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode))
    throw Error(Reason::invalid_setting, path + " exists and is not a socket");
  if (protocol::connect_to(path) || errno != ECONNREFUSED) throw_taken(path);
  unlink(path.c_str());
}

}  // namespace

Listener::Listener(const std::string& name, bool open_to_others)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const protocol::SocketAddress address(name);
  if (!address.is_abstract()) remove_stale_socket(name);
  // Credentials decide who is served. The mode only spares us the others when there are none.
  const mode_t previous = umask(open_to_others ? 0111 : 0177);
  const bool bound = socket_ && bind(socket_.get(), address.get(), address.size()) == 0;
  umask(previous);
  if (!bound && errno == EADDRINUSE) throw_taken(name);
  if (!bound || listen(socket_.get(), SOMAXCONN) != 0) throw_system_error("listening on " + name);
  if (!address.is_abstract() && lstat(name.c_str(), &file_) == 0) path_ = name;
}

Listener::Listener(Descriptor socket) : socket_(std::move(socket)) {
  if (fcntl(socket_.get(), F_SETFL, O_NONBLOCK) != 0) throw_system_error("taking over a socket");
}

// The open socket keeps its inode in use, so a successor's cannot have the same number.
Listener::~Listener() {
  struct stat now {};
  if (socket_ && lstat(path_.c_str(), &now) == 0 && now.st_dev == file_.st_dev &&
      now.st_ino == file_.st_ino) {
    unlink(path_.c_str());
  }
}

}  // namespace hashgrove::service
