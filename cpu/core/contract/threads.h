// Starting and spinning threads as a guest in someone else's process.
#pragma once

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <thread>

namespace hashgrove {

using Clock = std::chrono::steady_clock;

// The thread blocks every signal, so that the host's handlers run where the host expects them.
template <class Body>
std::thread start_thread(const char* name, Body body) {
  struct SignalsBlocked {
    sigset_t previous{};
    SignalsBlocked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &previous);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous, nullptr); }
  } const blocked;
  return std::thread([name, body = std::move(body)]() mutable {
    pthread_setname_np(pthread_self(), name);
    body();
  });
}

// Waking a sleeping thread takes tens of microseconds, which is as long as some jobs.
template <class Condition>
bool spin_until(Clock::duration limit, Condition condition) {
  const Clock::time_point deadline = Clock::now() + limit;
  for (uint32_t turn = 1; !condition(); ++turn) {
    if (turn % 16 == 0 && Clock::now() >= deadline) return false;
    if (turn % 256 == 0) std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return true;
}

}  // namespace hashgrove
