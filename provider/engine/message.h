// What is signed: the input M' of FIPS 205's internal functions.
#pragma once

#include <functional>

#include "provider/engine/primitives.h"

namespace hashgrove {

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

}  // namespace hashgrove
