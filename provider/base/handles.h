// Owning wrappers for file descriptors and libcrypto's objects.
#pragma once

#include <openssl/err.h>
#include <unistd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

namespace hashgrove {

using Bytes = std::span<const uint8_t>;

template <auto Free>
struct Freer {
  template <class Object>
  void operator()(Object* object) const {
    Free(object);
  }
};

template <class Object, auto Free>
using Owned = std::unique_ptr<Object, Freer<Free>>;

inline void free_bytes(uint8_t* bytes) { OPENSSL_free(bytes); }

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// Drops what libcrypto puts on the error queue within its scope.
struct QuietErrors {
  QuietErrors() { ERR_set_mark(); }
  QuietErrors(const QuietErrors&) = delete;
  QuietErrors& operator=(const QuietErrors&) = delete;
  ~QuietErrors() { ERR_pop_to_mark(); }
};

}  // namespace hashgrove
