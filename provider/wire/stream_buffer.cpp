#include "provider/wire/stream_buffer.h"

#include <sys/socket.h>

#include <algorithm>

#include "cpu/core/hash/secret.h"
#include "provider/wire/socket.h"

namespace hashgrove::protocol {

void StreamBuffer::append(Bytes head, Bytes tail) {
  reserve(head.size() + tail.size());
  for (const Bytes part : {head, tail}) {
    std::copy(part.begin(), part.end(), storage_.get() + end_);
    end_ += part.size();
  }
}

void StreamBuffer::consume(size_t count) {
  forget(start_, count);
  start_ += count;
  if (start_ == end_) start_ = end_ = 0;
}

std::optional<size_t> StreamBuffer::receive(int socket, size_t capacity) {
  if (size() >= capacity) return 0;
  const size_t room = capacity - size();
  reserve(room);
  const ssize_t count = recv(socket, storage_.get() + end_, room, 0);
  if (count < 0 && would_block()) return 0;
  if (count <= 0) return std::nullopt;
  end_ += count;
  return count;
}

std::optional<size_t> StreamBuffer::send(int socket) {
  const ssize_t count = ::send(socket, bytes().data(), size(), MSG_NOSIGNAL);
  if (count < 0) return would_block() ? std::optional<size_t>(0) : std::nullopt;
  consume(count);
  return count;
}

void StreamBuffer::reserve(size_t extra) {
  if (end_ + extra <= capacity_) return;
  const size_t held = size();
  if (held + extra <= capacity_) {
    std::memmove(storage_.get(), storage_.get() + start_, held);
    forget(held, end_ - held);
  } else {
    const size_t capacity = std::max(held + extra, 2 * capacity_);
    auto larger = std::make_unique_for_overwrite<uint8_t[]>(capacity);
    std::copy_n(bytes().data(), size(), larger.get());
    forget(start_, held);
    storage_ = std::move(larger);
    capacity_ = capacity;
  }
  start_ = 0;
  end_ = held;
}

void StreamBuffer::forget(size_t start, size_t count) {
  if (content_ == Content::requests) wipe(storage_.get() + start, count);
}

}  // namespace hashgrove::protocol
