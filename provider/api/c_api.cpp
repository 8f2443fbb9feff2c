// hashgrove.h: the sets, the engine, its buffers and its counters.

#include "provider/api/entry.h"
#include "provider/config/config_file.h"

using namespace hashgrove;
using namespace hashgrove::api;

namespace {

size_t size_of(hashgrove_set set, size_t (Params::*size)() const) {
  return lookup(set) == nullptr ? 0 : (lookup(set)->*size)();
}

}  // namespace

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
  if (engine != nullptr) *engine = nullptr;
  return guarded([&] {
    expect(engine != nullptr, "the place for the engine is NULL");
    NamedValues overrides;
    for (; settings != nullptr && settings[0] != nullptr; settings += 2) {
      expect(settings[1] != nullptr, "a setting has no value");
      overrides.emplace_back(settings[0], settings[1]);
    }
    *engine = new hashgrove_engine{Runtime(load_settings(overrides), nullptr)};
  });
}

// It cannot fail, so it stays on the caller's stack and leaves the last error alone.
void hashgrove_close(hashgrove_engine* engine) {
  const NoCancellation no_cancellation;
  delete engine;
}

hashgrove_result hashgrove_buffer_new(hashgrove_engine* engine, size_t size, uint8_t** buffer) {
  if (buffer != nullptr) *buffer = nullptr;
  return guarded([&] {
    expect(buffer != nullptr, "the place for the buffer is NULL");
    expect(engine != nullptr, "the engine is NULL");
    *buffer = engine->runtime.engine().buffers().allocate(size);
  });
}

hashgrove_result hashgrove_buffer_free(hashgrove_engine* engine, uint8_t* buffer) {
  return guarded([&] {
    expect(engine != nullptr, "the engine is NULL");
    if (buffer != nullptr) engine->runtime.engine().buffers().release(buffer);
  });
}

hashgrove_result hashgrove_counter(hashgrove_engine* engine, const char* name, uint64_t* value) {
  return guarded([&] {
    expect(engine != nullptr && name != nullptr && value != nullptr, "an argument is NULL");
    for (const auto& [known, count] : engine->runtime.engine().named_counters()) {
      if (known != name) continue;
      *value = count;
      return;
    }
    throw Error(Reason::invalid_parameter, std::string("there is no counter '") + name + "'");
  });
}

const char* hashgrove_version(void) { return HASHGROVE_VERSION; }
