// Bytes that stay out of core dumps and, where that is allowed, out of swap. They are wiped when
// freed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace hashgrove {

// In OpenSSL's secure heap if the host has one, and otherwise in pages of our own.
void* allocate_secret(size_t size);
void free_secret(void* memory, size_t size) noexcept;

template <class Value>
struct SecureAllocator {
  using value_type = Value;

  SecureAllocator() = default;
  template <class Other>
  explicit SecureAllocator(const SecureAllocator<Other>&) {}

  Value* allocate(size_t count) {
    return static_cast<Value*>(allocate_secret(count * sizeof(Value)));
  }
  void deallocate(Value* memory, size_t count) { free_secret(memory, count * sizeof(Value)); }
  bool operator==(const SecureAllocator&) const = default;
};

using SecureBytes = std::vector<uint8_t, SecureAllocator<uint8_t>>;

}  // namespace hashgrove
