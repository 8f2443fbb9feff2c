// How a client opens a connection, and what can go wrong with one.
#pragma once

#include "cpu/core/contract/threads.h"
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
    "the service closed the connection at once; see its --allow, or the relay's servers", true};
inline constexpr Problem kNoDescriptor{"no memory or no descriptor to reach the service", true};
inline constexpr Problem kForbidden{"this user may not open the service's socket; see its --allow",
                                    false};
inline constexpr Problem kRejected{"the service turned this client away; see its --allow", false};
inline constexpr Problem kUntrusted{
    "the service runs as another user, whom 'service_users' does not name", false};
inline constexpr Problem kOlder{"the service is of an earlier release, which holds no keys", false};
inline constexpr Problem kNonsense{"the service's answer is not of this protocol", false};
inline constexpr Problem kStopped{"the service's client has stopped", false};

// A busy service sends heartbeats five times as often.
inline constexpr std::chrono::seconds kSilenceLimit{1};
// A held key cannot sign elsewhere, so its requests outlast a restart that takes this long.
inline constexpr std::chrono::seconds kRestartLimit{5};
inline constexpr std::chrono::milliseconds kReconnectInterval{50};

// Without these the service may run as anyone.
using TrustedUsers = std::optional<std::span<const uid_t>>;

// Both return null if all is well.
const Problem* greet(const std::string& name, TrustedUsers trusted, const Hello& hello,
                     KeptDescriptor& socket);
const Problem* check_answer(const Hello& answer, uint32_t offered_version);

}  // namespace hashgrove::protocol
