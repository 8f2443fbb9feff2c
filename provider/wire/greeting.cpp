#include "provider/wire/greeting.h"

namespace hashgrove::protocol {

const Problem* greet(const std::string& name, TrustedUsers trusted, const Hello& hello,
                     KeptDescriptor& socket) {
  socket = connect_to(name);
  if (!socket) {
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) return &kNoDescriptor;
    return errno == EACCES ? &kForbidden : &kAbsent;
  }
  if (trusted && !peer_is_trusted(socket.number(), *trusted)) return &kUntrusted;
  const bool sent = send(socket.number(), &hello, sizeof hello, MSG_NOSIGNAL) == sizeof hello;
  return sent ? nullptr : &kNoHello;
}

const Problem* check_answer(const Hello& answer, uint32_t offered_version) {
  if (answer.magic != kMagic || answer.version > offered_version) return &kNonsense;
  if (answer.version == kTurnedAway) return &kRejected;
  return answer.version < offered_version ? &kOlder : nullptr;
}

}  // namespace hashgrove::protocol
