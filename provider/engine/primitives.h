// libcrypto's hashes and randomness.
#pragma once

#include <openssl/evp.h>

#include <atomic>
#include <functional>

#include "provider/base/algorithm.h"
#include "provider/base/handles.h"

namespace hashgrove {

class Engine;

inline constexpr const char* kInMessageHash = "in the message's hash";

// The hashes and randomness of one library context, fetched on first use.
class Primitives {
 public:
  // A hash that is made twice has the engine lend it an idle core, and count its faults.
  Primitives(OSSL_LIB_CTX* library, std::function<Engine&()> engine)
      : library_(library), engine_(std::move(engine)) {}
  Primitives(const Primitives&) = delete;
  Primitives& operator=(const Primitives&) = delete;
  ~Primitives();

  const EVP_MD* hash(HashId id);
  void random(std::span<uint8_t> out) const;

  // Calls pass(0) and pass(1), which each hash that many bytes.
  template <class Pass>
  void side_by_side(size_t bytes, const Pass& pass) const {
    if (bytes >= kBytesWorthACore) return on_two_cores(std::cref(pass));
    pass(0);
    pass(1);
  }
  void count_fault(const char* where) const;

 private:
  friend class JobPreparer;

  static constexpr size_t kBytesWorthACore = 64 << 10;
  void on_two_cores(const std::function<void(size_t)>& pass) const;

  std::atomic<bool> tested_[kSuiteCount] = {};
  OSSL_LIB_CTX* library_;
  const std::function<Engine&()> engine_;
  std::atomic<EVP_MD*> hashes_[4] = {};
};

// One hash computation after another. With `twice`, each is made twice from one reading of its
// input, and finish() throws fault_detected if the two differ.
class Digest {
 public:
  explicit Digest(Primitives& primitives, bool twice = false);
  Digest(const Digest& other);
  Digest& operator=(const Digest&) = delete;

  Digest& start(HashId id);
  Digest& add(Bytes bytes);
  // SHA-2 fills its own length of `out`, and SHAKE all of it, up to 64 bytes. Returns what was
  // filled.
  Bytes finish(std::span<uint8_t> out);

 private:
  using Context = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;
  static Context new_context();
  Bytes finish(const Context& context, std::span<uint8_t> out) const;

  Primitives& primitives_;
  Context context_;
  Context twin_;  // null unless twice
  HashId id_ = HashId::sha256;
};

}  // namespace hashgrove
