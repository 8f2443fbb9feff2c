#include "provider/service/server.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

namespace hashgrove::service {
namespace {

constexpr int kTickMilliseconds = 100;

// A killed service leaves its socket behind. Anything else at the path is not ours to remove.
void remove_stale_socket(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode))
    throw Error(Reason::invalid_setting, path + " exists and is not a socket");
  if (protocol::connect_to(path) || errno != ECONNREFUSED) {
    throw Error(Reason::invalid_setting, "another service is listening on " + path);
  }
  unlink(path.c_str());
}

Descriptor listen_on(const std::string& path, bool open_to_others) {
  const sockaddr_un address = protocol::socket_address(path);
  remove_stale_socket(path);
  Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // Credentials decide who is served. The mode only spares us the others when there are none.
  const mode_t previous = umask(open_to_others ? 0111 : 0177);
  const bool bound = listener && bind(listener.get(), reinterpret_cast<const sockaddr*>(&address),
                                      sizeof address) == 0;
  umask(previous);
  if (!bound || listen(listener.get(), SOMAXCONN) != 0) throw_system_error("listening on " + path);
  return listener;
}

}  // namespace

Server::Server(Engine& engine, std::string socket_path, std::vector<uid_t> allowed_users)
    : shared_(engine),
      path_(std::move(socket_path)),
      allowed_users_(std::move(allowed_users)),
      listener_(listen_on(path_, !allowed_users_.empty())) {}

Server::~Server() {
  unlink(path_.c_str());
  listener_ = Descriptor();
  stopping_.signal();
  clients_.clear();
  while (shared_.open_bytes != 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void Server::run(int stop_descriptor) {
  while (true) {
    pollfd events[] = {{stop_descriptor, POLLIN, 0},
                       {Clock::now() >= accept_again_at_ ? listener_.get() : -1, POLLIN, 0}};
    if (poll(events, std::size(events), kTickMilliseconds) < 0 && errno != EINTR)
      throw_system_error("poll");
    if (events[0].revents != 0) return;
    clients_.remove_if([](const ClientThread& client) { return client.ended.load(); });
    if (events[1].revents != 0) accept_client();
  }
}

void Server::accept_client() {
  Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    // Out of descriptors, the listener would stay readable and the loop would spin.
    if (errno != EAGAIN)
      accept_again_at_ = Clock::now() + std::chrono::milliseconds(kTickMilliseconds);
  } else if (clients_.size() >= kMaxClients ||
             !protocol::peer_is_trusted(socket.get(), allowed_users_) ||
             !start_session(std::move(socket))) {
    ++shared_.metrics.clients_refused;
  }
}

// False if there is no memory, descriptor or thread for it.
bool Server::start_session(Descriptor socket) noexcept {
  try {
    std::list<ClientThread> added(1);
    auto serve = [this, &ended = added.front().ended,
                  session = std::make_unique<Session>(shared_, std::move(socket))]() mutable {
      try {
        session->run(stopping_.descriptor());
      } catch (const std::exception&) {
        ++shared_.metrics.clients_dropped;
      }
      session.reset();
      ended = true;
    };
    added.front().thread = Thread("hashgrove-serve", std::move(serve));
    clients_.splice(clients_.end(), added);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace hashgrove::service
