// pthread_cancel() unwinds a thread's stack from within a system call, which would end the process
// in our code. So each entry from the host puts a cancellation off until the host has the thread
// back.
#pragma once

#include <pthread.h>

namespace hashgrove {

class NoCancellation {
 public:
  NoCancellation() noexcept : outermost_(disable()) {}
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation() {
    if (outermost_) enable();
  }

  // For a call that hands the thread back to the host for a while, as pausing an async job does.
  template <class Call>
  static auto lifted(const Call& call) {
    const bool held = pthread_getspecific(held_key()) != nullptr;
    if (held) enable();
    const auto result = call();
    if (held) disable();
    return result;
  }

 private:
  // Set while it is we who have disabled it. A thread_local would abort if it found no memory.
  static pthread_key_t held_key() {
    static const pthread_key_t kKey = [] {
      auto key = static_cast<pthread_key_t>(-1);
      pthread_key_create(&key, nullptr);
      return key;
    }();
    return kKey;
  }

  static bool disable() {
    int before = PTHREAD_CANCEL_DISABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    if (before == PTHREAD_CANCEL_ENABLE) pthread_setspecific(held_key(), "held");
    return before == PTHREAD_CANCEL_ENABLE;
  }

  static void enable() {
    pthread_setspecific(held_key(), nullptr);
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
  }

  const bool outermost_;
};

}  // namespace hashgrove
