#include "provider/service/server.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

namespace hashgrove::service {
namespace {

constexpr int kTickMilliseconds = 100;
constexpr int kAcceptsPerTurn = 64;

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
    : shop_(engine),
      path_(std::move(socket_path)),
      allowed_users_(std::move(allowed_users)),
      listener_(listen_on(path_, !allowed_users_.empty())) {}

Server::~Server() {
  unlink(path_.c_str());
  listener_ = Descriptor();
  sessions_.clear();
  while (shop_.open_orders != 0) {
    pollfd event{shop_.wakeup.descriptor(), POLLIN, 0};
    poll(&event, 1, kTickMilliseconds);
    shop_.distribute(Clock::now());
  }
}

void Server::run(int stop_descriptor) {
  enum : uint8_t { kStop, kFinished, kListener, kFirstSession };
  std::vector<pollfd> events;
  Clock::time_point now = Clock::now();
  while (true) {
    events = {{stop_descriptor, POLLIN, 0},
              {shop_.wakeup.descriptor(), POLLIN, 0},
              {now >= accept_again_at_ ? listener_.get() : -1, POLLIN, 0}};
    for (const auto& session : sessions_)
      events.push_back({session->descriptor(), session->wanted_events(), 0});
    if (poll(events.data(), events.size(), kTickMilliseconds) < 0 && errno != EINTR)
      throw_system_error("poll");
    if (events[kStop].revents != 0) return;

    now = Clock::now();
    shop_.distribute(now);
    for (size_t i = 0; i < sessions_.size(); ++i) {
      if (!sessions_[i]->advance(events[kFirstSession + i].revents, now)) sessions_[i].reset();
    }
    std::erase(sessions_, nullptr);
    if (events[kListener].revents != 0) accept_clients(now);
    shop_.metrics.clients = sessions_.size();
  }
}

void Server::accept_clients(Clock::time_point now) {
  for (int turn = 0; turn < kAcceptsPerTurn; ++turn) {
    Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      // Out of descriptors, the listener would stay readable and the loop would spin.
      if (errno != EAGAIN) accept_again_at_ = now + std::chrono::milliseconds(kTickMilliseconds);
      return;
    }
    if (sessions_.size() < kMaxClients && protocol::peer_is_trusted(socket.get(), allowed_users_)) {
      sessions_.push_back(std::make_shared<Session>(shop_, std::move(socket), now));
    } else {
      ++shop_.metrics.clients_refused;
    }
  }
}

}  // namespace hashgrove::service
