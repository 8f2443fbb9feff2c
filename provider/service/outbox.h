// Responses on their way to a client. A signature is made in the frame that carries it.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "provider/base/error.h"
#include "provider/keys/key_id.h"
#include "provider/service/memory_account.h"
#include "provider/wire/protocol.h"

namespace hashgrove::service {

class Frame {
 public:
  Frame(MemoryAccount& account, size_t payload_room)
      : charge_(account, sizeof(Frame) + sizeof(protocol::Response) + payload_room),
        bytes_(
            std::make_unique_for_overwrite<uint8_t[]>(sizeof(protocol::Response) + payload_room)) {}

  uint8_t* payload() const { return bytes_.get() + sizeof(protocol::Response); }

 private:
  friend class Outbox;

  Charge charge_;
  std::unique_ptr<uint8_t[]> bytes_;
  Bytes unsent_;
  std::optional<KeyId> signed_with_;
};

class Outbox {
 public:
  // A client may be slow to read, so `may_use` is asked again as a held key's signature leaves.
  Outbox(MemoryAccount& account, std::function<bool(const KeyId&)> may_use)
      : account_(account), may_use_(std::move(may_use)) {}

  bool empty() const { return frames_.empty(); }

  // The frame holds the response's payload already.
  void add(const protocol::Response& response, Frame frame, std::optional<KeyId> signed_with = {});
  void add(protocol::Response response, Bytes payload = {}, std::optional<KeyId> signed_with = {});
  void add_refusal(const protocol::Header& request, const Error& error);

  // Returns the bytes sent, and nothing once the connection has ended or must end.
  std::optional<size_t> send(int socket);

 private:
  MemoryAccount& account_;
  const std::function<bool(const KeyId&)> may_use_;
  std::deque<Frame> frames_;
};

}  // namespace hashgrove::service
