// Copying signatures between callers' buffers and pinned memory. Neither side is in the CPU's
// caches, and plain memcpy spends most of its time waiting for one line after another.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace hashgrove::gpu {

inline constexpr size_t kCacheLine = 64;

// While it copies, it fetches the source of the next copy, which has the same size.
inline void copy_fetching(uint8_t* to, const uint8_t* from, size_t size, const uint8_t* next) {
  size_t done = 0;
  for (; done + kCacheLine <= size; done += kCacheLine) {
    __builtin_prefetch(next + done, 0, 2);
    std::memcpy(to + done, from + done, kCacheLine);
  }
  std::memcpy(to + done, from + done, size - done);
}

// The same for bytes that only the card will read, so they bypass the caches.
inline void copy_for_card(uint8_t* to, const uint8_t* from, size_t size, const uint8_t* next) {
#ifdef __x86_64__
  size_t done = -reinterpret_cast<uintptr_t>(to) % kCacheLine;
  std::memcpy(to, from, done);
  for (; done + kCacheLine <= size; done += kCacheLine) {
    __builtin_prefetch(next + done, 0, 2);
    for (size_t i = done; i < done + kCacheLine; i += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + i),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
    }
  }
  std::memcpy(to + done, from + done, size - done);
  _mm_sfence();
#else
  copy_fetching(to, from, size, next);
#endif
}

}  // namespace hashgrove::gpu
