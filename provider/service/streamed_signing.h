// A request for a held key whose messages come in its list, or in pieces, once for each time that
// the scheme reads them. It has the connection and its thread to itself, and the connection ends
// with the last answer.
#pragma once

#include "provider/service/outbox.h"
#include "provider/service/shared_state.h"
#include "provider/wire/stream_buffer.h"

namespace hashgrove::service {

class StreamedSigning {
 public:
  // The session's.
  struct Link {
    int socket;
    int stop_descriptor;
    protocol::StreamBuffer& inbox;
    Outbox& outbox;
    MemoryAccount& memory;
  };
  StreamedSigning(SharedState& shared, const Client& client, const Link& link,
                  const protocol::HeldRequest& request)
      : shared_(shared), client_(client), link_(link), request_(request) {}

  // False if the client stalled, spoke nonsense or left, or if the service is stopping.
  bool run();

 private:
  void sign();
  void wait_for_memory();
  void read_list();
  void answer(std::span<Signing> ended);
  void refuse(size_t number, const Error& error);
  void read_message(size_t number, const Message::Sink& sink);
  // Empty if it is absent. The bytes last until the next call.
  std::optional<Bytes> read_piece();
  bool is_wanted();
  void receive(size_t size);
  bool flush();
  bool await(short events, int milliseconds) const;

  SharedState& shared_;
  const Client& client_;
  const Link link_;
  const protocol::HeldRequest request_;
  SignerPointer signer_;
  std::vector<std::optional<std::vector<uint8_t>>> listed_;
  std::vector<Subject> subjects_;
  size_t answered_ = 0;
  size_t piece_bytes_ = 0;   // still in the inbox
  bool is_reading_ = false;  // if a reading has failed so, the next byte is in the middle of it
};

}  // namespace hashgrove::service
