// libcrypto's hashes, for tall keys' lone ones.
#pragma once

#include "cpu/core/hash/secret.h"
#include "cpu/lanes/isa.h"
#include "cpu/tall/plain_tree.h"
#include "provider/engine/primitives.h"

namespace hashgrove {

class LibraryHasher final : public tall::Hasher {
 public:
  explicit LibraryHasher(Primitives& primitives, std::optional<cpu::Isa> lanes = {})
      : digest_(primitives), lanes_(lanes) {}

  Hasher& start(tall::HashFunction function) override {
    constexpr HashId kIds[] = {HashId::sha256, HashId::sha512, HashId::shake128, HashId::shake256};
    digest_.start(kIds[static_cast<size_t>(function)]);
    used_ = 0;
    return *this;
  }

  // An input is many short fields, and a call to libcrypto costs as much as a block.
  Hasher& add(Bytes bytes) override {
    if (bytes.size() > fields_.size() - used_) {
      flush();
      digest_.add(bytes);
    } else {
      std::ranges::copy(bytes, fields_.begin() + used_);
      used_ += bytes.size();
    }
    return *this;
  }

  void finish(tall::Output out) override {
    flush();
    std::copy_n(digest_.finish(hash_).data(), out.size(), out.data());
  }

  const cpu::Isa* lanes() const override { return lanes_ ? &*lanes_ : nullptr; }

 private:
  void flush() { digest_.add(Bytes(fields_).first(std::exchange(used_, 0))); }

  Digest digest_;
  const std::optional<cpu::Isa> lanes_;
  Wiped<std::array<uint8_t, 256>> fields_{};
  size_t used_ = 0;
  Wiped<std::array<uint8_t, 64>> hash_{};
};

}  // namespace hashgrove
