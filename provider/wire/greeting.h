// How a client opens a connection, and what can go wrong with one.
#pragma once

#include <vector>

#include "provider/wire/outage.h"
#include "provider/wire/peers.h"
#include "provider/wire/protocol.h"
#include "provider/wire/socket.h"

namespace hashgrove::protocol {

struct Problem {
  const char* text;
  bool passing;  // a restart of the service would look like this
};

inline constexpr Problem kAbsent{"the service is not listening on its socket", true};
inline constexpr Problem kSilent{"the service does not answer", true};
inline constexpr Problem kClosed{"the service closed the connection", true};
inline constexpr Problem kNoHello{
    "the service closed the connection at once; it has too many clients, or a relay has no server",
    true};
inline constexpr Problem kNoDescriptor{"no memory or no descriptor to reach the service", true};
inline constexpr Problem kForbidden{"this user may not open the service's socket; see its --allow",
                                    false};
inline constexpr Problem kRejected{"the service turned this client away; see its --allow", false};
inline constexpr Problem kUntrusted{
    "the service runs as another user, whom 'service_users' does not name", false};
inline constexpr Problem kUnmapped{
    "the service runs as a user whom this user namespace does not map; see 'service_users'", false};
inline constexpr Problem kNoSeeds{
    "a key file's seed goes only to the service itself, and this is a relay or an unknown user",
    false};
inline constexpr Problem kNonsense{"the service's answer is not of this protocol", false};
inline constexpr Problem kStopped{"the service's client has stopped", false};

// A busy service sends heartbeats five times as often.
inline constexpr std::chrono::seconds kSilenceLimit{1};
inline constexpr std::chrono::milliseconds kReconnectInterval{50};

// The service as one process's connections know it.
struct Endpoint {
  std::string name;
  // Besides this user and root. Without the list the service may run as anyone.
  std::optional<std::vector<uid_t>> trusted;
  Peers peers = name.empty() ? Peers() : Peers::of_this_process();
  Outage outage = {};
  std::atomic<uint32_t> unreported_overloads{0};
};

// One connection's start. The service passes a descriptor with its hello, which no relay of bytes
// can pass on.
class Greeting {
 public:
  // Both return null if all is well.
  const Problem* send(const Endpoint& service, const Hello& hello, KeptDescriptor& socket);
  // It takes nothing from the socket but the hello, and does not wait for that.
  const Problem* receive(int socket);

  bool done() const { return done_; }
  // Whether the other end is the service itself, run by a user that is trusted.
  bool direct() const { return done_ && known_user_ && passed_descriptor_; }

 private:
  Hello answer_;
  size_t received_ = 0;
  bool done_ = false;
  bool known_user_ = false;
  bool passed_descriptor_ = false;
};

// The service's side. `token` is any descriptor that gives the client no power.
bool answer_hello(int socket, int token);

}  // namespace hashgrove::protocol
