// The frames of the service protocol, as docs/reference/protocol.md describes them.
#pragma once

#include <array>

#include "cpu/core/contract/job.h"
#include "provider/base/handles.h"

namespace hashgrove::protocol {

inline constexpr uint32_t kMagic = 0x56524748;  // "HGRV"
inline constexpr uint32_t kVersion = 2;
inline constexpr uint32_t kTurnedAway = 0;  // in place of a version, for a user who is not served
inline constexpr size_t kMaxPayloadBytes = 64 << 10;
inline constexpr size_t kMaxOpenRequests = 1024;
// For one request of the kind sign_streamed.
inline constexpr size_t kMaxStreams = 1024;
inline constexpr size_t kMaxListBytes = 1 << 20;

// The first three are the values of Operation.
enum class Kind : uint8_t {
  keygen,
  sign,
  verify,
  status,
  clear_cache,
  heartbeat,
  cancel,
  sign_held,
  sign_streamed,
  piece,
  list_keys,
  check_key,
  overloads,  // its id counts the handshakes that the client has turned away since the last
  health,     // with the id 1 it also asks whether the service is in touch with its store
};

enum Flag : uint8_t {
  kHandshake = 1,
  kDeterministic = 2,
  kNeedsFaultCheck = 4,
  kNeedsMasking = 8,
  kAllOrNone = 16,
};

struct Hello {
  uint32_t magic = kMagic;
  uint32_t version = kVersion;
  uint64_t fallbacks = 0;  // jobs that this client did itself since it last said so
};

// The start of every request.
struct Header {
  uint32_t id;
  Kind kind;
  uint8_t set = 0;
  uint8_t replica = 0;
  uint8_t flags = 0;

  bool well_formed() const {
    return kind <= Kind::health && kind != Kind::heartbeat && flags < 32 && set < kSetCount &&
           replica <= 2;
  }
};

// The kinds up to clear_cache. A verification is followed by the signature's body.
struct JobRequest {
  Header header;
  uint8_t input[sizeof(JobInput)];
};

// sign_held, followed by M'; sign_streamed, with the number of pieces in its list in place of
// a length; list_keys; and check_key, with a user's number or nothing.
struct HeldRequest {
  Header header;
  std::array<uint8_t, 32> key;
  uint32_t message_bytes;
};

// Followed by that much of a streamed M'. An empty piece ends a reading.
struct Piece {
  // In a list the message is to be asked for, and in a reading it cannot be read.
  static constexpr uint32_t kAbsent = UINT32_MAX;

  Header header;
  uint32_t bytes;
};

// A failure's payload is as refusal.h says.
struct Response {
  uint32_t id;
  Kind kind;
  Status status = Status::ok;
  uint16_t reserved = 0;
  uint32_t payload_bytes = 0;

  size_t frame_bytes() const { return sizeof(Response) + payload_bytes; }
};

static_assert(sizeof(Hello) == 16 && sizeof(JobRequest) == 168 && sizeof(HeldRequest) == 44 &&
              sizeof(Piece) == 12 && sizeof(Response) == 12);

template <class Frame>
Bytes wire_bytes(const Frame& frame) {
  static_assert(std::has_unique_object_representations_v<Frame>, "padding would leak memory");
  return {reinterpret_cast<const uint8_t*>(&frame), sizeof frame};
}

}  // namespace hashgrove::protocol
