// Hashing the message, which leaves a job of fixed size (FIPS 205, sections 10.2 and 11).
#pragma once

#include <openssl/evp.h>

#include <atomic>
#include <functional>

#include "cpu/core/contract/job.h"
#include "provider/base/algorithm.h"
#include "provider/base/handles.h"

namespace hashgrove {

// The hashes and randomness of one library context, fetched on first use.
class Primitives {
 public:
  explicit Primitives(OSSL_LIB_CTX* library) : library_(library) {}
  Primitives(const Primitives&) = delete;
  Primitives& operator=(const Primitives&) = delete;
  ~Primitives();

  const EVP_MD* hash(HashId id);
  void random(std::span<uint8_t> out) const;

 private:
  friend class JobPreparer;

  std::atomic<bool> tested_[kSuiteCount] = {};
  OSSL_LIB_CTX* library_;
  std::atomic<EVP_MD*> hashes_[4] = {};
};

// One hash computation after another.
class Digest {
 public:
  explicit Digest(Primitives& primitives);
  Digest(const Digest& other);
  Digest& operator=(const Digest&) = delete;

  Digest& start(HashId id);
  Digest& add(Bytes bytes);
  // SHA-2 fills its own length of `out`, and SHAKE all of it. Returns what was filled.
  Bytes finish(std::span<uint8_t> out);

 private:
  Primitives& primitives_;
  Owned<EVP_MD_CTX, EVP_MD_CTX_free> context_;
  HashId id_ = HashId::sha256;
};

inline constexpr size_t kMaxContextBytes = 255;
void check_context(size_t size);

// The input M' of the internal functions: a short prefix, and a body that is never copied.
class Message {
 public:
  using Sink = std::function<void(Bytes)>;
  // Feeds the whole body to the sink, each time that it is called.
  using Reader = std::function<void(const Sink&)>;

  static Message raw(Bytes body);
  static Message pure(Bytes context, Bytes body);
  // Finishes `digest`, which has taken the content under the algorithm's pre-hash function.
  static Message prehashed(Algorithm algorithm, Bytes context, Digest& digest);
  static Message prehashed(Algorithm algorithm, Bytes context, Bytes content_hash);

  // Takes the body from `reader`. Signing refuses a changeable one whose two readings differ.
  enum class Source : uint8_t { stable, changeable };
  void read_from(Source source, Reader reader) {
    source_ = source;
    reader_ = std::move(reader);
  }
  bool may_change() const { return source_ == Source::changeable; }

  template <class Consumer>
  void feed(const Consumer& consume) const {
    consume(Bytes(prefix_, prefix_size_));
    if (reader_) {
      reader_(consume);
    } else {
      consume(body_);
    }
  }

 private:
  void start(uint8_t domain, Bytes context);
  void append(Bytes bytes);

  uint8_t prefix_[2 + kMaxContextBytes + 11 + 64];
  size_t prefix_size_ = 0;
  Bytes body_;
  Reader reader_;
  Source source_ = Source::stable;
};

constexpr size_t prehash_bytes(const Params& params) { return params.n == 16 ? 32 : 64; }

// Fills in jobs, on one thread. Keys and signatures have the lengths of their set.
class JobPreparer {
 public:
  JobPreparer(Primitives& primitives, bool masking)
      : primitives_(primitives), digest_(primitives), masking_(masking) {}

  static void keygen(Job& job, const Params& params, const uint8_t* seed);
  // Writes R to the signature's start. Signing is deterministic if `entropy` is null.
  void sign(Job& job, const Params& params, const uint8_t* private_key, const uint8_t* entropy,
            const Message& message, uint8_t* signature);
  void verify(Job& job, const Params& params, const uint8_t* public_key, const Message& message,
              const uint8_t* signature);

 private:
  void self_test(const Params& params);
  void prepare_signing(Job& job, const Params& params, const uint8_t* private_key,
                       const uint8_t* entropy, const Message& message, uint8_t* signature);
  void start_digest(const Params& params, const uint8_t* randomizer, const uint8_t* public_key);
  void finish_digest(Job& job, const uint8_t* randomizer);

  Primitives& primitives_;
  Digest digest_;
  bool masking_;
};

}  // namespace hashgrove
