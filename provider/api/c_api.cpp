// hashgrove.h.

#include <cstdio>

#include "provider/api/hashgrove.h"
#include "provider/api/item_list.h"
#include "provider/config/config_file.h"

struct hashgrove_engine {
  hashgrove::Runtime runtime;
};

namespace hashgrove {
namespace {

using ErrorText = std::array<char, 512>;
thread_local ErrorText last_error;

hashgrove_result result_for(Reason reason) {
  switch (reason) {
    case Reason::invalid_setting:
      return HASHGROVE_INVALID_SETTING;
    case Reason::invalid_parameter:
    case Reason::context_too_long:
      return HASHGROVE_INVALID_ARGUMENT;
    case Reason::key_mismatch:
      return HASHGROVE_KEY_MISMATCH;
    case Reason::backend_unavailable:
    case Reason::overloaded:
      return HASHGROVE_UNAVAILABLE;
    case Reason::fault_detected:
      return HASHGROVE_FAULT_DETECTED;
    case Reason::refused:
      return HASHGROVE_REFUSED;
    case Reason::no_entropy:
      return HASHGROVE_NO_ENTROPY;
    case Reason::out_of_memory:
      return HASHGROVE_OUT_OF_MEMORY;
    default:
      return HASHGROVE_INTERNAL_ERROR;
  }
}

void describe(ErrorText& text, const char* reason, const char* detail) {
  std::snprintf(text.data(), text.size(), "%s%s%s", reason, *detail == '\0' ? "" : ": ", detail);
}

template <class Body>
hashgrove_result guarded(const Body& body) noexcept {
  last_error[0] = '\0';
  try {
    return body();
  } catch (const Error& error) {
    describe(last_error, reason_text(error.reason()), error.what());
    return result_for(error.reason());
  } catch (const std::exception&) {
    describe(last_error, reason_text(Reason::out_of_memory), "");
    return HASHGROVE_OUT_OF_MEMORY;
  }
}

void expect(bool condition, const char* problem) {
  if (!condition) throw Error(Reason::invalid_parameter, problem);
}

const Params* lookup(hashgrove_set set) {
  return static_cast<unsigned>(set) < kSetCount ? &kSets[set] : nullptr;
}

template <class Item>
Message message_of(const Item& item, unsigned flags) {
  expect((flags & ~(HASHGROVE_DETERMINISTIC | HASHGROVE_RAW_MESSAGE)) == 0, "unknown flag");
  expect(item.message != nullptr || item.message_size == 0, "the message is NULL");
  expect(item.context != nullptr || item.context_size == 0, "the context is NULL");
  const Bytes body(item.message, item.message_size);
  if ((flags & HASHGROVE_RAW_MESSAGE) == 0)
    return Message::pure({item.context, item.context_size}, body);
  expect(item.context_size == 0, "a raw message takes no context");
  return Message::raw(body);
}

// Keeps each item's result, and the cause of the first that failed.
template <class Item>
class Items : public ItemList {
 public:
  using ItemType = Item;
  Items(const Params& params, unsigned flags, Item* items)
      : params_(params), flags_(flags), items_(items) {}

  void complete(size_t index, const Task& task) noexcept override {
    if (task.status == Status::ok) {
      items_[index].result = HASHGROVE_OK;
    } else {
      settle_bad_signature(index);
    }
  }

  void reject(size_t index, Reason reason, const char* detail) noexcept override {
    fail(index, result_for(reason), reason_text(reason), detail);
  }

  hashgrove_result conclude() const {
    if (first_failure_ == SIZE_MAX) return HASHGROVE_OK;
    last_error = cause_;
    return items_[first_failure_].result;
  }

 protected:
  void settle_bad_signature(size_t index) {
    fail(index, HASHGROVE_BAD_SIGNATURE, "bad signature", "");
  }
  const Params& params() const { return params_; }
  unsigned flags() const { return flags_; }
  Item& item(size_t index) const { return items_[index]; }

 private:
  void fail(size_t index, hashgrove_result result, const char* reason, const char* detail) {
    items_[index].result = result;
    const std::lock_guard lock(mutex_);
    if (index > first_failure_) return;
    first_failure_ = index;
    describe(cause_, reason, detail);
  }

  const Params& params_;
  unsigned flags_;
  Item* items_;
  std::mutex mutex_;
  size_t first_failure_ = SIZE_MAX;
  ErrorText cause_{};
};

class KeygenItems final : public Items<hashgrove_keygen_item> {
 public:
  static constexpr Operation kOperation = Operation::keygen;
  using Items::Items;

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

class SignItems final : public Items<hashgrove_sign_item> {
 public:
  static constexpr Operation kOperation = Operation::sign;
  using Items::Items;

  size_t entropy_bytes() const override {
    return (flags() & HASHGROVE_DETERMINISTIC) != 0 ? 0 : params().n;
  }

  bool prepare(size_t index, JobPreparer& preparer, const uint8_t* entropy, Task& task) override {
    const hashgrove_sign_item& request = item(index);
    expect(request.private_key != nullptr, "the private key is NULL");
    expect(request.signature != nullptr, "the signature's buffer is NULL");
    preparer.sign(task, params(), request.private_key, entropy_bytes() == 0 ? nullptr : entropy,
                  message_of(request, flags()), request.signature);
    return true;
  }

  void reject(size_t index, Reason reason, const char* detail) noexcept override {
    if (item(index).signature != nullptr) wipe(item(index).signature, params().signature_bytes());
    Items::reject(index, reason, detail);
  }
};

class VerifyItems final : public Items<hashgrove_verify_item> {
 public:
  static constexpr Operation kOperation = Operation::verify;
  using Items::Items;

  void read_in_place(std::vector<Bytes> pinned) { pinned_ = std::move(pinned); }

  bool prepare(size_t index, JobPreparer& preparer, const uint8_t*, Task& task) override {
    const hashgrove_verify_item& request = item(index);
    expect(request.public_key != nullptr, "the public key is NULL");
    expect(request.signature != nullptr || request.signature_size == 0, "the signature is NULL");
    const Message message = message_of(request, flags());
    if (request.signature_size != params().signature_bytes()) {
      settle_bad_signature(index);
      return false;
    }
    preparer.verify(task, params(), request.public_key, message, request.signature);
    task.pinned = lies_within(pinned_, {request.signature, request.signature_size});
    return true;
  }

 private:
  std::vector<Bytes> pinned_;
};

template <class Kind>
hashgrove_result run(hashgrove_engine* engine, hashgrove_set set, unsigned flags,
                     typename Kind::ItemType* items, size_t count) noexcept {
  bool started = false;
  const hashgrove_result result = guarded([&] {
    expect(engine != nullptr, "the engine is NULL");
    expect(lookup(set) != nullptr, "unknown parameter set");
    expect(items != nullptr || count == 0, "the items are NULL");
    Kind batch(*lookup(set), flags, items);
    if constexpr (Kind::kOperation == Operation::verify)
      batch.read_in_place(engine->runtime.engine().buffers().pinned());
    run_items(engine->runtime, *lookup(set), Kind::kOperation, count, batch);
    started = true;
    return batch.conclude();
  });
  for (size_t i = 0; !started && items != nullptr && i < count; ++i) items[i].result = result;
  return result;
}

size_t size_of(hashgrove_set set, size_t (Params::*size)() const) {
  return lookup(set) == nullptr ? 0 : (lookup(set)->*size)();
}

}  // namespace
}  // namespace hashgrove

using namespace hashgrove;

size_t hashgrove_seed_size(hashgrove_set set) { return size_of(set, &Params::seed_bytes); }
size_t hashgrove_private_key_size(hashgrove_set set) {
  return size_of(set, &Params::private_key_bytes);
}
size_t hashgrove_public_key_size(hashgrove_set set) {
  return size_of(set, &Params::public_key_bytes);
}
size_t hashgrove_signature_size(hashgrove_set set) {
  return size_of(set, &Params::signature_bytes);
}
const char* hashgrove_set_name(hashgrove_set set) {
  return lookup(set) == nullptr ? nullptr : lookup(set)->name;
}

hashgrove_result hashgrove_open(const char* const* settings, hashgrove_engine** engine) {
  return guarded([&] {
    expect(engine != nullptr, "the place for the engine is NULL");
    *engine = nullptr;
    NamedValues overrides;
    for (; settings != nullptr && settings[0] != nullptr; settings += 2) {
      expect(settings[1] != nullptr, "a setting has no value");
      overrides.emplace_back(settings[0], settings[1]);
    }
    *engine = new hashgrove_engine{Runtime(load_settings(overrides), nullptr)};
    return HASHGROVE_OK;
  });
}

void hashgrove_close(hashgrove_engine* engine) { delete engine; }

hashgrove_result hashgrove_keygen(hashgrove_engine* engine, hashgrove_set set,
                                  hashgrove_keygen_item* items, size_t count) {
  return run<KeygenItems>(engine, set, 0, items, count);
}

hashgrove_result hashgrove_sign(hashgrove_engine* engine, hashgrove_set set, unsigned flags,
                                hashgrove_sign_item* items, size_t count) {
  return run<SignItems>(engine, set, flags, items, count);
}

hashgrove_result hashgrove_verify(hashgrove_engine* engine, hashgrove_set set, unsigned flags,
                                  hashgrove_verify_item* items, size_t count) {
  return run<VerifyItems>(engine, set, flags, items, count);
}

hashgrove_result hashgrove_buffer_new(hashgrove_engine* engine, size_t size, uint8_t** buffer) {
  return guarded([&] {
    expect(buffer != nullptr, "the place for the buffer is NULL");
    *buffer = nullptr;
    expect(engine != nullptr, "the engine is NULL");
    *buffer = engine->runtime.engine().buffers().allocate(size);
    return HASHGROVE_OK;
  });
}

hashgrove_result hashgrove_buffer_free(hashgrove_engine* engine, uint8_t* buffer) {
  return guarded([&] {
    expect(engine != nullptr, "the engine is NULL");
    if (buffer != nullptr) engine->runtime.engine().buffers().release(buffer);
    return HASHGROVE_OK;
  });
}

hashgrove_result hashgrove_counter(hashgrove_engine* engine, const char* name, uint64_t* value) {
  return guarded([&] {
    expect(engine != nullptr && name != nullptr && value != nullptr, "an argument is NULL");
    for (const auto& [known, count] : engine->runtime.engine().named_counters()) {
      if (known != name) continue;
      *value = count;
      return HASHGROVE_OK;
    }
    throw Error(Reason::invalid_parameter, std::string("there is no counter '") + name + "'");
  });
}

const char* hashgrove_last_error(void) { return last_error.data(); }
