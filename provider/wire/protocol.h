// The service protocol, version 1, as docs/service-protocol.md describes it.
#pragma once

#include <sys/un.h>

#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "cpu/core/contract/job.h"
#include "cpu/core/hash/secret.h"
#include "provider/base/handles.h"

namespace hashgrove::protocol {

inline constexpr uint32_t kMagic = 0x56524748;  // "HGRV"
inline constexpr uint32_t kVersion = 1;
inline constexpr size_t kMaxPayloadBytes = 64 << 10;

// The first three are the values of Operation.
enum class Kind : uint8_t { keygen, sign, verify, status, clear_cache, heartbeat };

struct Hello {
  uint32_t magic = kMagic;
  uint32_t version = kVersion;
  uint64_t fallbacks = 0;  // jobs that this client did itself since it last said so
};

struct Request {
  uint32_t id;
  Kind kind;
  uint8_t set;
  uint8_t replica;
  uint8_t reserved;
  uint8_t input[sizeof(JobInput)];

  bool is_job() const { return kind <= Kind::verify; }
  bool well_formed() const {
    return kind <= Kind::clear_cache && set < kSetCount && replica <= 2 && reserved == 0;
  }
  size_t payload_bytes() const { return kind == Kind::verify ? kSets[set].body_bytes() : 0; }
};

struct Response {
  uint32_t id;
  Kind kind;
  Status status;
  uint16_t reserved;
  uint32_t payload_bytes;

  size_t frame_bytes() const { return sizeof(Response) + payload_bytes; }
};

static_assert(sizeof(Hello) == 16 && sizeof(Request) == 168 && sizeof(Response) == 12);

template <class Frame>
Bytes bytes_of(const Frame& frame) {
  return {reinterpret_cast<const uint8_t*>(&frame), sizeof frame};
}

// Bytes on their way through a non-blocking socket. Keys pass through, so it leaves no copy behind.
class StreamBuffer {
 public:
  StreamBuffer() = default;
  StreamBuffer(const StreamBuffer&) = delete;
  StreamBuffer& operator=(const StreamBuffer&) = delete;
  ~StreamBuffer() { consume(size()); }

  size_t size() const { return end_ - start_; }
  Bytes bytes() const { return Bytes(storage_).subspan(start_, size()); }

  template <class Frame>
  std::optional<Frame> peek() const {
    if (size() < sizeof(Frame)) return std::nullopt;
    Frame frame;
    std::memcpy(&frame, bytes().data(), sizeof frame);
    return frame;
  }

  // Appends both parts, or neither.
  void append(Bytes head, Bytes tail = {});
  void consume(size_t count);

  // Both return the bytes moved, and nothing once the connection has ended.
  std::optional<size_t> receive(int socket, size_t at_most);
  std::optional<size_t> send(int socket);

 private:
  void reserve(size_t extra);

  std::vector<uint8_t> storage_;
  size_t start_ = 0;
  size_t end_ = 0;
};

// Throws if the path does not fit.
sockaddr_un socket_address(const std::string& path);

// The socket is non-blocking. On failure it is invalid, and errno says why.
Descriptor connect_to(const std::string& path);

// Whether the other end runs as this user, as root, or as one of `others`.
bool peer_is_trusted(int socket, std::span<const uid_t> others);

}  // namespace hashgrove::protocol
