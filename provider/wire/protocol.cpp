#include "provider/wire/protocol.h"

#include <sys/socket.h>

#include <algorithm>

#include "provider/base/error.h"

namespace hashgrove::protocol {
namespace {

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

void StreamBuffer::append(Bytes head, Bytes tail) {
  reserve(head.size() + tail.size());
  for (const Bytes part : {head, tail}) {
    std::copy(part.begin(), part.end(), storage_.data() + end_);
    end_ += part.size();
  }
}

void StreamBuffer::consume(size_t count) {
  wipe(storage_.data() + start_, count);
  start_ += count;
  if (start_ == end_) start_ = end_ = 0;
}

std::optional<size_t> StreamBuffer::receive(int socket, size_t at_most) {
  reserve(at_most);
  const ssize_t count = recv(socket, storage_.data() + end_, at_most, 0);
  if (count < 0 && would_block()) return 0;
  if (count <= 0) return std::nullopt;
  end_ += count;
  return count;
}

std::optional<size_t> StreamBuffer::send(int socket) {
  if (size() == 0) return 0;
  const ssize_t count = ::send(socket, bytes().data(), size(), MSG_NOSIGNAL);
  if (count < 0) return would_block() ? std::optional<size_t>(0) : std::nullopt;
  consume(count);
  return count;
}

void StreamBuffer::reserve(size_t extra) {
  if (end_ + extra <= storage_.size()) return;
  const size_t held = size();
  // It grows by more than moving needs, so that a steady backlog soon stops allocating.
  if (2 * held + extra <= storage_.size()) {
    std::copy_n(storage_.data() + start_, held, storage_.data());
    wipe(storage_.data() + start_, held);
  } else {
    std::vector<uint8_t> larger(3 * held + extra);
    std::copy_n(storage_.data() + start_, held, larger.data());
    consume(held);
    storage_ = std::move(larger);
  }
  start_ = 0;
  end_ = held;
}

sockaddr_un socket_address(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    throw Error(Reason::invalid_setting, "a socket's path must have 1 to 107 bytes");
  }
  path.copy(address.sun_path, path.size());
  return address;
}

Descriptor connect_to(const std::string& path) {
  const sockaddr_un address = socket_address(path);
  Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!connection ||
      connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return Descriptor();
  }
  return connection;
}

bool peer_is_trusted(int socket, std::span<const uid_t> others) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
  return peer.uid == 0 || peer.uid == geteuid() ||
         std::count(others.begin(), others.end(), peer.uid) != 0;
}

}  // namespace hashgrove::protocol
