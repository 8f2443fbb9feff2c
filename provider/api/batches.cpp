// hashgrove.h: the batches, with keys as bytes or as objects.

#include <algorithm>

#include "provider/api/entry.h"
#include "provider/signing/item_list.h"
#include "provider/signing/tall_keys.h"

namespace hashgrove::api {
namespace {

constexpr unsigned kMessageFlags =
    HASHGROVE_DETERMINISTIC | HASHGROVE_RAW_MESSAGE | HASHGROVE_DIGEST;
// Tall signatures that one thread verifies between two looks at the watch.
constexpr size_t kTallItemsPerThread = 16;

// What the items of one call share.
struct Batch {
  Runtime& runtime;
  Algorithm algorithm;
  const hashgrove_key* key;  // or null, if each item has its own
  unsigned flags;
  hashgrove_watch* watch;

  size_t signature_bytes() const {
    return key != nullptr ? key->signature_bytes : algorithm.params().signature_bytes();
  }

  void check_flags() const {
    expect((flags & ~kMessageFlags) == 0, "unknown flag");
    expect((flags & HASHGROVE_DIGEST) == 0 || algorithm.prehash(),
           "only a pre-hash key takes a digest");
    expect((flags & HASHGROVE_RAW_MESSAGE) == 0 || !algorithm.prehash(),
           "a pre-hash key takes no raw message");
  }

  template <class Item>
  Message message_of(const Item& item) const {
    expect(item.message != nullptr || item.message_size == 0, "the message is NULL");
    expect(item.context != nullptr || item.context_size == 0, "the context is NULL");
    const Bytes body(item.message, item.message_size);
    const Bytes context(item.context, item.context_size);
    if (algorithm.scheme() != Scheme::slh_dsa) {
      expect(context.empty(), "XMSS and LMS take no context");
      return Message::raw(body);
    }
    if ((flags & HASHGROVE_RAW_MESSAGE) != 0) {
      expect(context.empty(), "a raw message takes no context");
      return Message::raw(body);
    }
    if (!algorithm.prehash()) return Message::pure(context, body);
    if ((flags & HASHGROVE_DIGEST) == 0) {
      Digest digest(runtime.primitives());
      return Message::prehashed(algorithm, context,
                                digest.start(algorithm.prehash_function()).add(body));
    }
    if (const size_t size = prehash_bytes(algorithm.params()); body.size() != size) {
      throw Error(Reason::invalid_parameter, "the digest must have " + std::to_string(size) +
                                                 " bytes, not " + std::to_string(body.size()));
    }
    return Message::prehashed(algorithm, context, body);
  }

  void check_own_key(const uint8_t* own) const {
    expect(own != nullptr || key != nullptr, "an item's key is NULL");
    expect(own == nullptr || key == nullptr, "an item has a key of its own, beside the call's");
  }
};

// Keeps each item's result, and the cause of the first that failed.
template <class Item>
class Items : public ItemList {
 public:
  using ItemType = Item;
  Items(const Batch& batch, std::span<Item> items) : batch_(batch), items_(items) {}

  void complete(size_t index, const Task& task) override {
    if (task.status == Status::ok) {
      items_[index].result = HASHGROVE_OK;
    } else {
      settle_bad_signature(index, "");
    }
  }

  void reject(size_t index, Reason reason, const char* detail) noexcept override {
    fail(index, {reason, detail});
  }

  bool keep_going(double done) noexcept override { return api::keep_going(batch_.watch, done); }

  const Outcome& outcome() const { return outcome_; }

 protected:
  void settle_bad_signature(size_t index, const char* detail) {
    fail(index, {HASHGROVE_BAD_SIGNATURE, "bad signature", detail});
  }

  // For work that needs no task.
  template <class Body>
  void settle(size_t index, const Body& body) noexcept {
    items_[index].result = HASHGROVE_OK;
    attempt(body, [&](Reason reason, const char* detail) { reject(index, reason, detail); });
  }

  void run_tasks(Operation operation) {
    run_items(batch_.runtime, params(), operation, count(), *this);
  }

  bool keep_going_at(double index) { return keep_going(index / static_cast<double>(count())); }
  const Batch& batch() const { return batch_; }
  const Params& params() const { return batch_.algorithm.params(); }
  Item& item(size_t index) const { return items_[index]; }
  size_t count() const { return items_.size(); }

 private:
  void fail(size_t index, const Outcome& outcome) {
    items_[index].result = outcome.result;
    const std::lock_guard lock(mutex_);
    if (index > first_failure_) return;
    first_failure_ = index;
    outcome_ = outcome;
  }

  const Batch& batch_;
  std::span<Item> items_;
  std::mutex mutex_;
  size_t first_failure_ = SIZE_MAX;
  Outcome outcome_;
};

class KeygenItems final : public Items<hashgrove_keygen_item> {
 public:
  using Items::Items;

  void run() { run_tasks(Operation::keygen); }

  size_t entropy_bytes() const override { return params().seed_bytes(); }

  bool prepare(size_t index, JobPreparer&, const uint8_t* entropy, Task& task) override {
    const hashgrove_keygen_item& key = item(index);
    expect(key.private_key != nullptr, "the private key's buffer is NULL");
    std::memmove(key.private_key, key.seed != nullptr ? key.seed : entropy, params().seed_bytes());
    JobPreparer::keygen(task, params(), key.private_key);
    return true;
  }

  void complete(size_t index, const Task& task) noexcept override {
    std::copy_n(task.input.pk_root, params().n, item(index).private_key + params().seed_bytes());
    Items::complete(index, task);
  }

  void reject(size_t index, Reason reason, const char* detail) noexcept override {
    const hashgrove_keygen_item& key = item(index);
    if (key.private_key != nullptr && key.private_key != key.seed)
      wipe(key.private_key, params().private_key_bytes());
    Items::reject(index, reason, detail);
  }
};

bool overlap(Bytes a, Bytes b) {
  const std::less<> before;
  return !a.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

class SignItems final : public Items<hashgrove_sign_item> {
 public:
  using Items::Items;

  void run() {
    if (batch().key != nullptr) batch().key->material.check_can_sign();
    if (reference() == nullptr) return run_tasks(Operation::sign);
    if (batch().algorithm.tall()) return sign_in_turn();
    tickets_.resize(count());
    run_tasks(Operation::sign);
  }

  size_t entropy_bytes() const override {
    return (batch().flags & HASHGROVE_DETERMINISTIC) != 0 ? 0 : params().n;
  }

  bool prepare(size_t index, JobPreparer& preparer, const uint8_t* entropy, Task& task) override {
    hashgrove_sign_item& request = item(index);
    if (entropy_bytes() == 0) entropy = nullptr;
    const std::span<uint8_t> signature = signature_of(request);
    const Message message = batch().message_of(request);
    if (reference() == nullptr) {
      const uint8_t* key =
          batch().key != nullptr ? batch().key->material.private_key.data() : request.private_key;
      preparer.sign(task, params(), key, entropy, message, signature.data());
      return true;
    }
    tickets_[index] = holder().prepare(task, preparer, *reference(), {message, entropy, signature});
    if (tickets_[index].needs_task()) return true;
    request.result = HASHGROVE_OK;
    return false;
  }

  void complete(size_t index, const Task& task) override {
    if (task.status != Status::ok) return reject(index, Reason::fault_detected, "");
    if (!tickets_.empty()) std::exchange(tickets_[index], {}).task_ended(task);
    Items::complete(index, task);
  }

  void reject(size_t index, Reason reason, const char* detail) noexcept override {
    if (item(index).signature != nullptr) wipe(item(index).signature, signature_bytes_);
    if (!tickets_.empty()) tickets_[index] = {};
    Items::reject(index, reason, detail);
  }

 private:
  const KeyReference* reference() const {
    const hashgrove_key* key = batch().key;
    return key != nullptr && key->material.reference ? &*key->material.reference : nullptr;
  }
  Holder& holder() const { return batch().runtime.holder(); }

  std::span<uint8_t> signature_of(const hashgrove_sign_item& request) const {
    batch().check_own_key(request.private_key);
    expect(request.signature != nullptr, "the signature's buffer is NULL");
    const std::span signature(request.signature, signature_bytes_);
    if (reference() != nullptr) {
      // Its holder may read the message again once a part of the signature is there.
      expect(!overlap({request.message, request.message_size}, signature),
             "the signature's buffer overlaps the message");
    }
    return signature;
  }

  // A tall signature takes all the cores, or waits for the disk.
  void sign_in_turn() noexcept {
    for (size_t index = 0; index < count(); ++index) {
      settle(index, [&] {
        const auto progress = [&](double done) {
          return keep_going_at(static_cast<double>(index) + done);
        };
        if (!progress(0)) throw Error(Reason::cancelled);
        Wiped<std::array<uint8_t, kMaxN>> entropy;
        const bool hedged = (batch().flags & HASHGROVE_DETERMINISTIC) == 0 &&
                            batch().algorithm.scheme() == Scheme::slh_dsa;
        if (hedged) batch().runtime.primitives().random(entropy);
        holder().sign(*reference(),
                      {batch().message_of(item(index)), hedged ? entropy.data() : nullptr,
                       signature_of(item(index)), progress});
      });
    }
  }

  const size_t signature_bytes_ = batch().signature_bytes();
  std::vector<HeldTicket> tickets_;
};

class VerifyItems final : public Items<hashgrove_verify_item> {
 public:
  using Items::Items;

  void run() {
    if (batch().algorithm.tall()) return verify_on_the_pool();
    pinned_ = batch().runtime.engine().buffers().pinned();
    run_tasks(Operation::verify);
  }

  bool prepare(size_t index, JobPreparer& preparer, const uint8_t*, Task& task) override {
    const uint8_t* key =
        batch().key != nullptr ? batch().key->material.public_key.data() : item(index).public_key;
    const Bytes signature = signature_of(item(index));
    const Message message = batch().message_of(item(index));
    if (signature.size() != params().signature_bytes()) {
      settle_bad_signature(index, "it has the wrong length");
      return false;
    }
    preparer.verify(task, params(), key, message, signature.data());
    task.pinned = lies_within(pinned_, signature);
    return true;
  }

 private:
  Bytes signature_of(const hashgrove_verify_item& claim) const {
    batch().check_own_key(claim.public_key);
    expect(claim.signature != nullptr || claim.signature_size == 0, "the signature is NULL");
    return {claim.signature, claim.signature_size};
  }

  void verify_on_the_pool() {
    const Bytes key = batch().key->material.public_key;
    const TallSet set = batch().algorithm.tall_set(key);
    const auto verify = [&](size_t index) {
      const char* problem = tall_signature_problem(
          batch().runtime, set, key, batch().message_of(item(index)), signature_of(item(index)));
      if (problem != nullptr) settle_bad_signature(index, problem);
    };
    cpu::ThreadPool& pool = batch().runtime.engine().cpu().pool();
    const size_t step = kTallItemsPerThread * pool.threads();
    size_t next = 0;
    for (; next < count() && keep_going_at(static_cast<double>(next)); next += step) {
      pool.parallel_for(std::min(step, count() - next),
                        [&](size_t i) { settle(next + i, [&] { verify(next + i); }); });
    }
    for (; next < count(); ++next) reject(next, Reason::cancelled, "");
  }

  std::vector<Bytes> pinned_;
};

// It takes a set or a key.
template <class Kind>
hashgrove_result run(hashgrove_engine* engine, std::optional<hashgrove_set> set,
                     const hashgrove_key* key, unsigned flags, typename Kind::ItemType* items,
                     size_t count, hashgrove_watch* watch = nullptr) noexcept {
  bool settled = false;
  const hashgrove_result result = guarded([&] {
    expect(engine != nullptr, "the engine is NULL");
    expect(!set || lookup(*set) != nullptr, "unknown parameter set");
    expect(set || key != nullptr, "the key is NULL");
    expect(items != nullptr || count == 0, "the items are NULL");
    const Algorithm algorithm =
        set ? Algorithm{static_cast<size_t>(*set)} : key->material.algorithm;
    const Batch batch{engine->runtime, algorithm, key, flags, watch};
    batch.check_flags();
    Kind list(batch, {items, count});
    list.run();
    settled = true;
    if (list.outcome().result != HASHGROVE_CANCELLED) keep_going(watch, 1);
    return list.outcome();
  });
  for (size_t i = 0; !settled && items != nullptr && i < count; ++i) {
    items[i].result = result;
    if constexpr (std::is_same_v<Kind, SignItems>) {
      const size_t size = set ? hashgrove_signature_size(*set) : hashgrove_key_signature_size(key);
      if (items[i].signature != nullptr) wipe(items[i].signature, size);
    }
  }
  return result;
}

}  // namespace
}  // namespace hashgrove::api

using namespace hashgrove::api;

hashgrove_result hashgrove_keygen(hashgrove_engine* engine, hashgrove_set set,
                                  hashgrove_keygen_item* items, size_t count) {
  return run<KeygenItems>(engine, set, nullptr, 0, items, count);
}

hashgrove_result hashgrove_sign(hashgrove_engine* engine, hashgrove_set set, unsigned flags,
                                hashgrove_sign_item* items, size_t count) {
  return run<SignItems>(engine, set, nullptr, flags, items, count);
}

hashgrove_result hashgrove_verify(hashgrove_engine* engine, hashgrove_set set, unsigned flags,
                                  hashgrove_verify_item* items, size_t count) {
  return run<VerifyItems>(engine, set, nullptr, flags, items, count);
}

hashgrove_result hashgrove_key_sign(hashgrove_engine* engine, const hashgrove_key* key,
                                    unsigned flags, hashgrove_sign_item* items, size_t count,
                                    hashgrove_watch* watch) {
  return run<SignItems>(engine, std::nullopt, key, flags, items, count, watch);
}

hashgrove_result hashgrove_key_verify(hashgrove_engine* engine, const hashgrove_key* key,
                                      unsigned flags, hashgrove_verify_item* items, size_t count,
                                      hashgrove_watch* watch) {
  return run<VerifyItems>(engine, std::nullopt, key, flags, items, count, watch);
}
