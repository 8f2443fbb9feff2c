// Responses on their way to a client. A signature is made in the frame that carries it.
#pragma once

#include <deque>
#include <optional>

#include "provider/base/error.h"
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
};

class Outbox {
 public:
  explicit Outbox(MemoryAccount& account) : account_(account) {}

  bool empty() const { return frames_.empty(); }

  // The frame holds the response's payload already.
  void add(const protocol::Response& response, Frame frame);
  void add(protocol::Response response, Bytes payload = {});
  void add_refusal(const protocol::Header& request, const Error& error);

  // Returns the bytes sent, and nothing once the connection has ended.
  std::optional<size_t> send(int socket);

 private:
  MemoryAccount& account_;
  std::deque<Frame> frames_;
};

}  // namespace hashgrove::service
