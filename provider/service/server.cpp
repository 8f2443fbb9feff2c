#include "provider/service/server.h"

#include <poll.h>
#include <sys/signalfd.h>

#include "provider/base/events.h"
#include "provider/service/proxy_header.h"
#include "provider/wire/socket.h"

namespace hashgrove::service {
namespace {

using namespace std::chrono_literals;

constexpr auto kPause = 250ms;
constexpr size_t kMaxStrangers = 64;

// A client is told, or it would take this for a restart and wait.
void turn_away(int socket) {
  protocol::Hello hello;
  if (recv(socket, &hello, sizeof hello, 0) != sizeof hello) return;
  hello = {.version = protocol::kTurnedAway};
  send(socket, &hello, sizeof hello, MSG_NOSIGNAL);
}

}  // namespace

Server::Server(Runtime& runtime, std::vector<Listener> listeners, Options options)
    : shared_(runtime, options.audit_path, options.admission, options.certificate_files),
      listeners_(std::move(listeners)),
      options_(std::move(options)) {}

Server::~Server() { stopping_.signal(); }

void Server::run(int stop_descriptor, int hang_up) {
  std::vector<pollfd> events;
  for (Clock::time_point next_tick;;) {
    const Clock::time_point now = Clock::now();
    if (options_.tick && now >= next_tick) {
      options_.tick();
      next_tick = now + options_.tick_interval;
    }
    const bool accepting = now >= accept_again_at_;
    events = {{stop_descriptor, POLLIN, 0},
              {session_ended_.descriptor(), POLLIN, 0},
              {hang_up, POLLIN, 0}};
    for (const Listener& listener : listeners_)
      events.push_back({accepting ? listener.descriptor() : -1, POLLIN, 0});
    for (const Descriptor& stranger : strangers_) events.push_back({stranger.get(), POLLIN, 0});
    std::chrono::milliseconds timeout = -1ms;
    if (options_.tick) timeout = std::chrono::ceil<std::chrono::milliseconds>(next_tick - now);
    if (!accepting || !strangers_.empty()) timeout = kPause;
    const int ready = poll(events.data(), events.size(), static_cast<int>(timeout.count()));
    if (ready < 0 && errno != EINTR) throw_system_error("poll");
    if (ready == 0 && timeout == kPause) strangers_.clear();

    if (events[0].revents != 0) return listeners_.clear();
    if (events[1].revents != 0) session_ended_.clear();
    if (signalfd_siginfo signal{};
        events[2].revents != 0 && read(hang_up, &signal, sizeof signal) > 0)
      shared_.held_keys.reopen_log();
    clients_.remove_if([](const ClientThread& client) { return client.ended.load(); });
    const std::span listening = std::span(events).subspan(3, listeners_.size());
    const pollfd* event = listening.data() + listening.size();
    for (Descriptor& stranger : strangers_) {
      if (event++->revents != 0) turn_away(std::exchange(stranger, Descriptor()).get());
    }
    std::erase_if(strangers_, std::logical_not());
    for (const pollfd& listener : listening) {
      if (listener.revents != 0) accept_client(listener.fd);
    }
  }
}

// False if there is no memory or thread for it.
template <class Subject, class Serve>
bool Server::start_thread(Subject subject, Serve serve) noexcept {
  try {
    std::list<ClientThread> added(1);
    auto body = [this, &ended = added.front().ended, serve, own = std::move(subject)]() mutable {
      try {
        serve(std::move(own));
      } catch (const std::exception&) {
        ++shared_.metrics.clients_dropped;
      }
      ended = true;
      session_ended_.signal();
    };
    added.front().thread = Thread("hashgrove-serve", std::move(body));
    clients_.splice(clients_.end(), added);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void Server::accept_client(int listener) {
  Descriptor socket(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    // Out of descriptors, the listener would stay readable and the loop would spin.
    if (errno != EAGAIN) accept_again_at_ = Clock::now() + kPause;
    return;
  }
  const std::optional<uid_t> id = peers_.user_of(socket.get());
  const User user = id ? User::with_id(*id) : User{std::nullopt, "(unmapped)"};
  if (listener == options_.relay_descriptor) {
    if (id && (id == 0U || id == geteuid() || id == User::named(options_.relay_user).id)) {
      const auto serve = [this](Descriptor own) { serve_relayed(std::move(own)); };
      if (clients_.size() >= kMaxClients || !start_thread(std::move(socket), serve))
        shared_.held_keys.record_turned_away(user, "the service has too many connections");
      return;
    }
    constexpr const char* kCause = "only --relay-user may send a PROXY header";
    report_event(Event::relay_refused, kCause);
    return shared_.held_keys.record_turned_away(user, kCause);
  }
  if (!id || shared_.admission.of(user) == KeyStore::Right::none) {
    shared_.held_keys.record_turned_away(user, "the service does not allow this user");
    if (strangers_.size() == kMaxStrangers) strangers_.pop_front();
    return strangers_.push_back(std::move(socket));
  }
  if (!has_room_for(user) || !start_session(std::move(socket), user))
    shared_.held_keys.record_turned_away(user, "this user has too many connections");
}

bool Server::has_room_for(const User& user) {
  return is_within_share(shared_.shares.of(user.name).connections, shared_.metrics.clients,
                         kMaxClients);
}

// The session is made here, so that it counts before the next client is accepted.
bool Server::start_session(Descriptor socket, const User& user) noexcept {
  try {
    return start_thread(
        std::make_unique<Session>(shared_, std::move(socket), user, stopping_.descriptor()),
        [](std::unique_ptr<Session> session) { session->run(); });
  } catch (const std::exception&) {
    return false;
  }
}

void Server::serve_relayed(Descriptor socket) {
  std::optional<RelayedHost> host;
  try {
    host = receive_proxy_header(socket.get(), stopping_.descriptor());
  } catch (const Error& error) {
    report_event(Event::relay_refused, error.what());
    shared_.held_keys.record_turned_away({std::nullopt, "(relay)"}, error.what());
  }
  if (!host) return;
  if (shared_.admission.of(host->user) == KeyStore::Right::none) {
    shared_.held_keys.record_turned_away(host->user, "the service does not allow this host");
    pollfd hello{socket.get(), POLLIN, 0};
    poll(&hello, 1, kPause.count());
    return turn_away(socket.get());
  }
  if (!has_room_for(host->user))
    return shared_.held_keys.record_turned_away(host->user, "this host has too many connections");
  if (host->certificate_expiry)
    shared_.metrics.certificates.note_host(host->user.name, *host->certificate_expiry);
  Session(shared_, std::move(socket), host->user, stopping_.descriptor()).run();
}

}  // namespace hashgrove::service
