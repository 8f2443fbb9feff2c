// Starting and spinning threads as a guest in someone else's process.
#pragma once

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <memory>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

namespace hashgrove {

using Clock = std::chrono::steady_clock;

// Null if the process may not have another. The thread blocks every signal, so that the host's
// handlers run where the host expects them, and its stack does not depend on the host's defaults.
inline std::optional<pthread_t> try_start_thread(void* (*body)(void*), void* argument) noexcept {
  constexpr size_t kStackBytes = size_t{2} << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, body, argument);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  return error == 0 ? std::optional(thread) : std::nullopt;
}

// One thread for one piece of work, which is joined at the latest when this ends.
class Thread {
 public:
  Thread() = default;
  // Throws if no thread can start.
  template <class Body>
  Thread(const char* name, Body body) {
    using Start = std::pair<const char*, Body>;
    auto* start = new Start(name, std::move(body));
    handle_ = try_start_thread(
        [](void* argument) -> void* {
          const std::unique_ptr<Start> own(static_cast<Start*>(argument));
          pthread_setname_np(pthread_self(), own->first);
          own->second();
          return nullptr;
        },
        start);
    if (handle_) return;
    delete start;
    throw std::system_error(EAGAIN, std::generic_category(), "starting a thread");
  }
  Thread(Thread&& other) noexcept : handle_(std::exchange(other.handle_, std::nullopt)) {}
  Thread& operator=(Thread&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Thread() { join(); }

  bool joinable() const { return handle_.has_value(); }
  void join() noexcept {
    if (handle_) pthread_join(*std::exchange(handle_, std::nullopt), nullptr);
  }

 private:
  std::optional<pthread_t> handle_;
};

// Waking a sleeping thread takes tens of microseconds, which is as long as some jobs. It yields, so
// that on busy cores it costs nobody else their time.
template <class Condition>
bool spin_until(Clock::duration limit, Condition condition) {
  const Clock::time_point deadline = Clock::now() + limit;
  for (uint32_t turn = 1; !condition(); ++turn) {
    if (turn % 16 == 0) {
      if (Clock::now() >= deadline) return false;
      std::this_thread::yield();
    }
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return true;
}

}  // namespace hashgrove
