// Tells a sleeping thread that a socket has input, unless another thread is reading it meanwhile.
#pragma once

#include <sys/epoll.h>

#include "provider/base/error.h"
#include "provider/base/handles.h"

namespace hashgrove {

class ReadWatch {
 public:
  explicit ReadWatch(int socket) : socket_(socket), descriptor_(epoll_create1(EPOLL_CLOEXEC)) {
    if (!descriptor_ || !control(EPOLL_CTL_ADD, EPOLLIN)) throw_system_error("watching a socket");
  }

  // Readable when the socket is, or has closed.
  int descriptor() const { return descriptor_.get(); }
  // Neither wakes the thread that sleeps on descriptor(), unless input is waiting at the end.
  void suspend() const noexcept { control(EPOLL_CTL_MOD, 0); }
  void resume() const noexcept { control(EPOLL_CTL_MOD, EPOLLIN); }

 private:
  bool control(int operation, uint32_t events) const {
    epoll_event event{events, {}};
    return epoll_ctl(descriptor(), operation, socket_, &event) == 0;
  }

  int socket_;
  Descriptor descriptor_;
};

}  // namespace hashgrove
