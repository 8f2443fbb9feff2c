// Bytes that lie in OpenSSL's secure heap, if the host has one, and are wiped when freed.
#pragma once

#include <openssl/crypto.h>

#include <cstdint>
#include <new>
#include <vector>

namespace hashgrove {

template <class Value>
struct SecureAllocator {
  using value_type = Value;

  SecureAllocator() = default;
  template <class Other>
  explicit SecureAllocator(const SecureAllocator<Other>&) {}

  Value* allocate(size_t count) {
    void* memory = OPENSSL_secure_malloc(count * sizeof(Value));
    if (memory == nullptr) throw std::bad_alloc();
    return static_cast<Value*>(memory);
  }
  void deallocate(Value* memory, size_t count) {
    OPENSSL_secure_clear_free(memory, count * sizeof(Value));
  }
  bool operator==(const SecureAllocator&) const = default;
};

using SecureBytes = std::vector<uint8_t, SecureAllocator<uint8_t>>;

}  // namespace hashgrove
