// Bytes on their way through a non-blocking socket.
#pragma once

#include <cstring>
#include <optional>

#include "provider/base/handles.h"

namespace hashgrove::protocol {

class StreamBuffer {
 public:
  // Keys pass through a buffer of requests, so that kind leaves no copy behind.
  enum class Content : uint8_t { requests, responses };

  explicit StreamBuffer(Content content) : content_(content) {}
  StreamBuffer(const StreamBuffer&) = delete;
  StreamBuffer& operator=(const StreamBuffer&) = delete;
  ~StreamBuffer() { clear(); }

  size_t size() const { return end_ - start_; }
  Bytes bytes() const { return {storage_.get() + start_, size()}; }

  // False if less than a frame is there.
  template <class Frame>
  bool peek(Frame& frame) const {
    if (size() < sizeof frame) return false;
    std::memcpy(&frame, bytes().data(), sizeof frame);
    return true;
  }

  // Appends both parts, or neither.
  void append(Bytes head, Bytes tail = {});
  void consume(size_t count);
  void clear() { consume(size()); }

  // Both return the bytes moved, and nothing once the connection has ended. Receiving fills the
  // buffer up to `capacity`.
  std::optional<size_t> receive(int socket, size_t capacity);
  std::optional<size_t> send(int socket);

 private:
  void reserve(size_t extra);
  void forget(size_t start, size_t count);

  const Content content_;
  std::unique_ptr<uint8_t[]> storage_;
  size_t capacity_ = 0;
  size_t start_ = 0;
  size_t end_ = 0;
};

}  // namespace hashgrove::protocol
