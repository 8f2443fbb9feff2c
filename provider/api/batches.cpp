// hashgrove.h: the batches, with keys as bytes or as objects.

#include "provider/api/entry.h"
#include "provider/keys/public_forms.h"
#include "provider/signing/batch.h"

namespace hashgrove::api {
namespace {

constexpr unsigned kMessageFlags =
    HASHGROVE_DETERMINISTIC | HASHGROVE_RAW_MESSAGE | HASHGROVE_DIGEST | HASHGROVE_BARE_LMS;

// Zero if there is neither a set nor a key.
size_t size_of_signature(std::optional<hashgrove_set> set, const hashgrove_key* key,
                         unsigned flags) {
  const size_t size = set ? hashgrove_signature_size(*set) : hashgrove_key_signature_size(key);
  return size != 0 && (flags & HASHGROVE_BARE_LMS) != 0 ? size - kHssPrefixBytes : size;
}

// What the items of one call share.
struct Call {
  Algorithm algorithm;
  const hashgrove_key* key;  // or null, if each item has its own
  unsigned flags;
  hashgrove_watch* watch;
  size_t signature_bytes;

  template <class Item>
  Request request_of(const Item& item, const uint8_t* own_key) const {
    expect(own_key != nullptr || key != nullptr, "an item's key is NULL");
    expect(own_key == nullptr || key == nullptr, "an item has a key of its own, beside the call's");
    expect(item.message != nullptr || item.message_size == 0, "the message is NULL");
    expect(item.context != nullptr || item.context_size == 0, "the context is NULL");
    return {.form = (flags & HASHGROVE_DIGEST) != 0        ? Request::Form::digest
                    : (flags & HASHGROVE_RAW_MESSAGE) != 0 ? Request::Form::raw
                                                           : Request::Form::message,
            .context = {item.context, item.context_size},
            .content = {item.message, item.message_size},
            .deterministic = (flags & HASHGROVE_DETERMINISTIC) != 0,
            .bare_lms = (flags & HASHGROVE_BARE_LMS) != 0};
  }

  static void begin(const hashgrove_keygen_item& item, BatchItem& work) {
    expect(item.private_key != nullptr, "the private key's buffer is NULL");
    work.generate(item.seed, item.private_key);
  }

  void begin(const hashgrove_sign_item& item, BatchItem& work) const {
    const Request request = request_of(item, item.private_key);
    expect(item.signature != nullptr, "the signature's buffer is NULL");
    const std::span signature(item.signature, signature_bytes);
    if (key != nullptr) return work.sign(key->key.borrowed(), request, signature);
    const Bytes own(item.private_key, algorithm.params().private_key_bytes());
    work.sign(Key::borrowing(algorithm, own), request, signature);
  }

  void begin(const hashgrove_verify_item& item, BatchItem& work) const {
    const Request request = request_of(item, item.public_key);
    expect(item.signature != nullptr || item.signature_size == 0, "the signature is NULL");
    const Bytes signature(item.signature, item.signature_size);
    if (key != nullptr) return work.verify(key->key, request, signature);
    const Bytes own(item.public_key, algorithm.params().public_key_bytes());
    work.verify(Key::of_public(algorithm, own), request, signature);
  }

  // Leaves nothing in a failed item's output.
  void clear(const hashgrove_keygen_item& item) const {
    if (item.private_key != nullptr && item.private_key != item.seed)
      wipe(item.private_key, algorithm.params().private_key_bytes());
  }
  void clear(const hashgrove_sign_item& item) const {
    if (item.signature != nullptr) wipe(item.signature, signature_bytes);
  }
  static void clear(const hashgrove_verify_item&) {}
};

// Keeps each item's result, and the cause of the first that failed.
template <class Item>
class Items final : public Batch {
 public:
  Items(const Call& call, Item* items) : call_(call), items_(items) {}

  void begin(size_t index, BatchItem& work) override { call_.begin(items_[index], work); }
  void succeed(size_t index) override { items_[index].result = HASHGROVE_OK; }

  void fail(size_t index, Reason reason, const char* detail) noexcept override {
    call_.clear(items_[index]);
    const Outcome outcome(reason, detail);
    items_[index].result = outcome.result;
    const std::lock_guard lock(mutex_);
    if (index > first_failure_) return;
    first_failure_ = index;
    outcome_ = outcome;
  }

  bool keep_going(double done) noexcept override { return api::keep_going(call_.watch, done); }

  const Outcome& outcome() const { return outcome_; }

 private:
  const Call call_;
  Item* const items_;
  std::mutex mutex_;
  size_t first_failure_ = SIZE_MAX;
  Outcome outcome_;
};

// It takes a set or a key.
template <class Item>
hashgrove_result run(hashgrove_engine* engine, Operation operation,
                     std::optional<hashgrove_set> set, const hashgrove_key* key, unsigned flags,
                     Item* items, size_t count, hashgrove_watch* watch = nullptr) noexcept {
  bool settled = false;
  const hashgrove_result result = guarded([&] {
    expect(engine != nullptr, "the engine is NULL");
    expect(!set || lookup(*set) != nullptr, "unknown parameter set");
    expect(set || key != nullptr, "the key is NULL");
    expect(items != nullptr || count == 0, "the items are NULL");
    expect((flags & ~kMessageFlags) == 0, "unknown flag");
    expect((flags & HASHGROVE_DIGEST) == 0 || (flags & HASHGROVE_RAW_MESSAGE) == 0,
           "a digest is no raw message");
    const Algorithm algorithm = set ? Algorithm{static_cast<size_t>(*set)} : key->key.algorithm();
    Items<Item> list({algorithm, key, flags, watch, size_of_signature(set, key, flags)}, items);
    run_batch(engine->runtime, algorithm, operation, count, list);
    settled = true;
    if (list.outcome().result != HASHGROVE_CANCELLED) keep_going(watch, 1);
    return list.outcome();
  });
  for (size_t i = 0; !settled && items != nullptr && i < count; ++i) {
    items[i].result = result;
    if constexpr (std::is_same_v<Item, hashgrove_sign_item>) {
      if (items[i].signature != nullptr)
        wipe(items[i].signature, size_of_signature(set, key, flags));
    }
  }
  return result;
}

}  // namespace
}  // namespace hashgrove::api

using namespace hashgrove;
using namespace hashgrove::api;

hashgrove_result hashgrove_keygen(hashgrove_engine* engine, hashgrove_set set,
                                  hashgrove_keygen_item* items, size_t count) {
  return run(engine, Operation::keygen, set, nullptr, 0, items, count);
}

hashgrove_result hashgrove_sign(hashgrove_engine* engine, hashgrove_set set, unsigned flags,
                                hashgrove_sign_item* items, size_t count) {
  return run(engine, Operation::sign, set, nullptr, flags, items, count);
}

hashgrove_result hashgrove_verify(hashgrove_engine* engine, hashgrove_set set, unsigned flags,
                                  hashgrove_verify_item* items, size_t count) {
  return run(engine, Operation::verify, set, nullptr, flags, items, count);
}

hashgrove_result hashgrove_key_sign(hashgrove_engine* engine, const hashgrove_key* key,
                                    unsigned flags, hashgrove_sign_item* items, size_t count,
                                    hashgrove_watch* watch) {
  return run(engine, Operation::sign, std::nullopt, key, flags, items, count, watch);
}

hashgrove_result hashgrove_key_verify(hashgrove_engine* engine, const hashgrove_key* key,
                                      unsigned flags, hashgrove_verify_item* items, size_t count,
                                      hashgrove_watch* watch) {
  return run(engine, Operation::verify, std::nullopt, key, flags, items, count, watch);
}
