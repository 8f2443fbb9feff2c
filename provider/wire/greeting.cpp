#include "provider/wire/greeting.h"

#include <algorithm>
#include <cstring>

namespace hashgrove::protocol {

const Problem* Greeting::send(const Endpoint& service, const Hello& hello, KeptDescriptor& socket) {
  *this = {};
  socket = connect_to(service.name);
  if (!socket) {
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) return &kNoDescriptor;
    return errno == EACCES ? &kForbidden : &kAbsent;
  }
  const auto is_named = [&](std::optional<uid_t> user) {
    return !service.trusted || std::ranges::count(*service.trusted, user) != 0;
  };
  const std::optional<uid_t> user = service.peers.user_of(socket.number());
  known_user_ = user.has_value();
  if (user && user != 0U && user != geteuid() && !is_named(user)) return &kUntrusted;
  // Naming that number trusts nobody with a seed, but lets references sign from a container.
  if (!user && !is_named(service.peers.unmapped_number())) return &kUnmapped;
  const bool sent = ::send(socket.number(), &hello, sizeof hello, MSG_NOSIGNAL) == sizeof hello;
  return sent ? nullptr : &kNoHello;
}

const Problem* Greeting::receive(int socket) {
  iovec rest{reinterpret_cast<uint8_t*>(&answer_) + received_, sizeof answer_ - received_};
  // With no room for a descriptor, the kernel closes it and says that there was one.
  msghdr message{.msg_iov = &rest, .msg_iovlen = 1};
  const ssize_t count = recvmsg(socket, &message, 0);
  if (count < 0 && would_block()) return nullptr;
  if (count <= 0) return &kNoHello;
  passed_descriptor_ = passed_descriptor_ || (message.msg_flags & MSG_CTRUNC) != 0;
  received_ += count;
  if (received_ < sizeof answer_) return nullptr;
  done_ = answer_.magic == kMagic && answer_.version == kVersion;
  if (done_) return nullptr;
  return answer_.magic == kMagic && answer_.version == kTurnedAway ? &kRejected : &kNonsense;
}

bool answer_hello(int socket, int token) {
  Hello hello;
  iovec bytes{&hello, sizeof hello};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof token)] = {};
  const msghdr message{
      .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof token);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &token, sizeof token);
  return sendmsg(socket, &message, MSG_NOSIGNAL) == sizeof hello;
}

}  // namespace hashgrove::protocol
