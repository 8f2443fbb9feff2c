// How the logs name a message.
#pragma once

#include "provider/engine/message.h"

namespace hashgrove {

// Names the message within an M', so that it can be compared with what `sha256sum` prints.
class MessageName {
 public:
  // XMSS and LMS sign a `bare` message, with no encoding around it.
  MessageName(Primitives& primitives, bool bare);

  void add(Bytes encoded);
  std::string finish();

  // Calls `read` with a sink that passes all on to `sink`, and returns the name of what came.
  static std::string of_reading(Primitives& primitives, bool bare, const Message::Reader& read,
                                const Message::Sink& sink);

 private:
  size_t prefix_bytes() const;

  Digest content_;
  bool bare_;
  std::vector<uint8_t> prefix_;  // for a pre-hash key it ends with the caller's digest
};

}  // namespace hashgrove
