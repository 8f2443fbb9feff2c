// A request for a held key whose message comes in pieces, once for each time that the scheme reads
// it. It has the connection and its thread to itself, and the connection ends with the answer.
#pragma once

#include "provider/service/outbox.h"
#include "provider/service/shared_state.h"
#include "provider/wire/stream_buffer.h"

namespace hashgrove::service {

struct StreamedSigning {
  SharedState& shared;
  const Client& client;
  int socket;
  int stop_descriptor;
  protocol::StreamBuffer& inbox;
  Outbox& outbox;
  const protocol::HeldRequest request;

  // False if the client stalled, spoke nonsense or left, or if the service is stopping.
  bool run();

 private:
  void sign(Subject& subject);
  void read_message(const Message::Sink& sink);
  void receive(size_t size);
  bool flush();
  bool await(short events, int milliseconds) const;
};

}  // namespace hashgrove::service
