#include "provider/service/outbox.h"

#include <algorithm>

#include "provider/wire/refusal.h"
#include "provider/wire/socket.h"

namespace hashgrove::service {

using namespace protocol;

void Outbox::add(const Response& response, Frame frame, std::optional<KeyId> signed_with) {
  frame.signed_with_ = signed_with;
  std::ranges::copy(wire_bytes(response), frame.bytes_.get());
  frame.unsent_ = {frame.bytes_.get(), response.frame_bytes()};
  frames_.push_back(std::move(frame));
}

void Outbox::add(Response response, Bytes payload, std::optional<KeyId> signed_with) {
  Frame frame(account_, payload.size());
  std::copy_n(payload.data(), payload.size(), frame.payload());
  response.payload_bytes = static_cast<uint32_t>(payload.size());
  add(response, std::move(frame), signed_with);
}

void Outbox::add_refusal(const Header& request, const Error& error) {
  const std::string cause = encode_refusal(error);
  add({request.id, request.kind, status_for(error.reason())},
      {reinterpret_cast<const uint8_t*>(cause.data()), cause.size()});
}

std::optional<size_t> Outbox::send(int socket) {
  size_t total = 0;
  for (bool full = false; !frames_.empty() && !full;) {
    iovec parts[32];
    msghdr message{.msg_iov = parts, .msg_iovlen = std::min(frames_.size(), std::size(parts))};
    std::optional<KeyId> allowed;
    for (size_t i = 0; i < message.msg_iovlen; ++i) {
      const Frame& frame = frames_[i];
      if (frame.signed_with_ && frame.signed_with_ != allowed) {
        if (!may_use_(*frame.signed_with_)) return std::nullopt;
        allowed = frame.signed_with_;
      }
      parts[i] = {const_cast<uint8_t*>(frame.unsent_.data()), frame.unsent_.size()};
    }
    const ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
    if (sent < 0) return would_block() ? std::optional(total) : std::nullopt;
    total += sent;
    auto left = static_cast<size_t>(sent);
    for (; left != 0 && left >= frames_.front().unsent_.size(); frames_.pop_front())
      left -= frames_.front().unsent_.size();
    full = left != 0;
    if (full) frames_.front().unsent_ = frames_.front().unsent_.subspan(left);
  }
  return total;
}

}  // namespace hashgrove::service
