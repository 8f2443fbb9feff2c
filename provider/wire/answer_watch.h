// The wait descriptor of an async job in a process without threads. Nobody is there to read the
// service's answers, so the paused jobs do it: the oldest one's descriptor also shows the socket's
// input, and each ticks, so that time limits hold whichever job the host attends to.
#pragma once

#include "cpu/core/contract/kept_descriptor.h"

namespace hashgrove {

class AnswerWatch {
 public:
  // Throws if there are no descriptors for it.
  AnswerWatch();

  int descriptor() const { return set_.number(); }

  // Each takes back what the others did. After signal() the descriptor is readable.
  void signal() const noexcept;
  void tick() const noexcept;
  void clear() const noexcept;

  void add(int socket) const noexcept;
  void remove(int socket) const noexcept;

 private:
  void set_timer(long first_nanoseconds, long period_nanoseconds) const;

  KeptDescriptor set_;
  KeptDescriptor timer_;
};

}  // namespace hashgrove
