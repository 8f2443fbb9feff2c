// Any number of requests for one algorithm, in bounded memory. The pool's threads begin them in
// chunks, and the back end starts on each chunk while the next is being begun.
#pragma once

#include "provider/signing/runtime.h"

namespace hashgrove {

// One request on its way. A front end calls one of these, whose arguments need last only for the
// call, but for the signature's or key's bytes and a borrowed key. A tall key's signing is put off,
// so its request must last until the item ends, and all items must have that key.
class BatchItem {
 public:
  virtual void sign(const Key& key, const Request& request, std::span<uint8_t> signature) = 0;
  virtual void verify(const Key& key, const Request& request, Bytes signature) = 0;
  // For FIPS 205. `seed` has 3n bytes, or is null for fresh ones.
  virtual void generate(const uint8_t* seed, uint8_t* private_key) = 0;

 protected:
  ~BatchItem() = default;
};

// A front end's side. Its functions are called on many threads at once, for different items.
class Batch {
 public:
  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  virtual ~Batch() = default;

  // Whether an item may take long to read, so that each should have a thread to itself.
  virtual bool reads_slowly() const { return false; }
  // For a tall key: how many items take their indices at once, all of which one failure can waste,
  // and whether such a group gets no signature if the key has too few left.
  virtual size_t group_size() const { return Signings::kMost; }
  virtual bool all_or_none() const { return false; }
  // Each item ends in succeed(), or else in fail(), as it does if either of the others throws. A
  // signature that does not verify fails as Reason::bad_signature.
  virtual void begin(size_t index, BatchItem& item) = 0;
  virtual void succeed(size_t index) = 0;
  virtual void fail(size_t index, Reason reason, const char* detail) noexcept = 0;
  // Asked on the calling thread, some ten times a second, with the share that is done. After false,
  // the items that have not started fail as cancelled.
  virtual bool keep_going(double done) noexcept = 0;
};

// Either all keys are references or none is. It throws only before it has touched an item.
void run_batch(Runtime& runtime, Algorithm algorithm, Operation operation, size_t count,
               Batch& batch);

}  // namespace hashgrove
