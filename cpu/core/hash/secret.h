// Wiping secrets, and marking values that stop being secret.
#pragma once

#include <cstddef>
#include <cstring>

#ifdef HASHGROVE_TEST_HOOKS
#include <valgrind/memcheck.h>
#endif

namespace hashgrove {

inline void wipe(void* data, size_t size) noexcept {
  if (size != 0) explicit_bzero(data, size);
}

// A value that is wiped when it goes out of scope.
template <class Value>
struct Wiped : Value {
  ~Wiped() { wipe(static_cast<Value*>(this), sizeof(Value)); }
};

// Hash cores spill secrets into frames that have returned by the time this is called.
[[gnu::noinline]] inline void wipe_stack() noexcept {
  unsigned char area[16 << 10];
  wipe(area, sizeof area);
}

// Tells the constant-time test that a value derived from a secret is public by design.
inline void declassify([[maybe_unused]] const void* data, [[maybe_unused]] size_t size) noexcept {
#ifdef HASHGROVE_TEST_HOOKS
  VALGRIND_MAKE_MEM_DEFINED(data, size);
#endif
}

}  // namespace hashgrove
