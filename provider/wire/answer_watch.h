// The wait descriptors of async jobs whose host polls.
#pragma once

#include "cpu/core/contract/kept_descriptor.h"
#include "cpu/core/contract/threads.h"

namespace hashgrove {

// Readable when it is signalled, or when its time has come. The constructors throw if there are no
// descriptors.
class Alarm {
 public:
  Alarm();
  virtual ~Alarm() = default;

  virtual int descriptor() const { return timer_.number(); }

  // Each takes back what the others did.
  void signal() const noexcept { ring_in(Clock::duration(1)); }
  void ring_in(Clock::duration time) const noexcept;
  void clear() const noexcept { ring_in({}); }

 private:
  KeptDescriptor timer_;
};

// For a process without threads. Nobody is there to read the service's answers, so the paused jobs
// do it: the oldest one's descriptor also shows the socket's input, and each ticks, so that time
// limits hold whichever job the host attends to.
class AnswerWatch final : public Alarm {
 public:
  static constexpr std::chrono::milliseconds kTick{200};

  AnswerWatch();

  int descriptor() const override { return set_.number(); }

  void add(int socket) const noexcept;
  void remove(int socket) const noexcept;

 private:
  KeptDescriptor set_;
};

}  // namespace hashgrove
