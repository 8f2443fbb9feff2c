// hashgrove.h: making, loading and saving keys.

#include <algorithm>

#include "provider/api/entry.h"
#include "provider/keys/public_forms.h"

using namespace hashgrove;
using namespace hashgrove::api;

namespace {

hashgrove_key* handle_of(const Key& key) {
  return new hashgrove_key{key, key.set_name(), key.signature_bytes()};
}

// Runs a body that returns the key.
template <class Body>
hashgrove_result make_key(hashgrove_key** key, const Body& body) noexcept {
  if (key != nullptr) *key = nullptr;
  return guarded([&] {
    expect(key != nullptr, "the place for the key is NULL");
    *key = handle_of(body());
  });
}

KeyPart part_of(hashgrove_part part) {
  expect(part == HASHGROVE_PUBLIC || part == HASHGROVE_PRIVATE, "unknown part of a key");
  return part == HASHGROVE_PRIVATE ? KeyPart::private_key : KeyPart::public_key;
}

Password password_of(const char* text, size_t size) {
  expect(text != nullptr || size == 0, "the password is NULL");
  return text != nullptr ? Password(std::span(text, size)) : std::nullopt;
}

Bytes data_of(const uint8_t* data, size_t size) {
  expect(data != nullptr || size == 0, "the data is NULL");
  return {data, size};
}

SecureBytes saved_key(const Key& key, KeyPart part, hashgrove_format format, Password password) {
  static_assert(HASHGROVE_LEGACY_PEM == static_cast<int>(PublicForm::legacy));
  const auto copy = [](Bytes bytes) { return SecureBytes(bytes.begin(), bytes.end()); };
  if (part == KeyPart::public_key) return copy(public_key_as(key, static_cast<PublicForm>(format)));
  expect(format <= HASHGROVE_RAW, "that format is for a public key");
  if (format == HASHGROVE_RAW) return copy(key.private_key());
  return write_key_file(key, {part, format == HASHGROVE_PEM, password});
}

}  // namespace

hashgrove_result hashgrove_key_generate(hashgrove_engine* engine, const char* algorithm,
                                        unsigned flags, hashgrove_watch* watch,
                                        hashgrove_key** key) {
  const hashgrove_result result = make_key(key, [&] {
    expect(engine != nullptr && algorithm != nullptr, "an argument is NULL");
    expect((flags & ~HASHGROVE_HELD) == 0, "unknown flag");
    const KeyKind kind = KeyKind::named(algorithm);
    const auto progress = [&](double done) { return keep_going(watch, done); };
    if (!progress(0)) throw Error(Reason::cancelled);
    return engine->runtime.keyring().make(
        {.kind = kind,
         .held = flags == HASHGROVE_HELD,
         .custody = {.wanted =
                         [&] {
                           return watch == nullptr ||
                                  __atomic_load_n(&watch->stop, __ATOMIC_RELAXED) == 0;
                         }},
         .progress = progress});
  });
  if (result == HASHGROVE_OK) keep_going(watch, 1);
  return result;
}

hashgrove_result hashgrove_key_load(hashgrove_part part, const uint8_t* data, size_t size,
                                    const char* password, size_t password_size,
                                    hashgrove_key** key) {
  return make_key(key, [&] {
    return read_key_file(data_of(data, size), part_of(part), password_of(password, password_size));
  });
}

hashgrove_result hashgrove_key_import(const char* algorithm, hashgrove_part part,
                                      const uint8_t* data, size_t size, hashgrove_key** key) {
  return make_key(key, [&] {
    expect(algorithm != nullptr, "the algorithm is NULL");
    return raw_key(algorithm, part_of(part), data_of(data, size));
  });
}

hashgrove_result hashgrove_key_save(const hashgrove_key* key, hashgrove_part part,
                                    hashgrove_format format, const char* password,
                                    size_t password_size, uint8_t* out, size_t* size) {
  return guarded([&] {
    expect(key != nullptr && out != nullptr && size != nullptr, "an argument is NULL");
    const size_t room = std::exchange(*size, 0);
    expect(static_cast<unsigned>(format) <= HASHGROVE_LEGACY_PEM, "unknown format");
    const Password protection = password_of(password, password_size);
    expect(!protection || (part == HASHGROVE_PRIVATE && format != HASHGROVE_RAW),
           "only a private key in PEM or DER takes a password");
    expect(!protection || !protection->empty(), "the password is empty");
    const SecureBytes saved = saved_key(key->key, part_of(part), format, protection);
    if (saved.size() > room) {
      throw Error(Reason::buffer_too_small,
                  "the key takes " + std::to_string(saved.size()) + " bytes");
    }
    std::copy(saved.begin(), saved.end(), out);
    *size = saved.size();
  });
}

void hashgrove_key_free(hashgrove_key* key) { delete key; }

const char* hashgrove_key_algorithm(const hashgrove_key* key) {
  return key != nullptr ? key->name.c_str() : nullptr;
}

size_t hashgrove_key_signature_size(const hashgrove_key* key) {
  return key != nullptr ? key->signature_bytes : 0;
}

int hashgrove_key_is_held(const hashgrove_key* key) {
  return key != nullptr && key->key.is_held() ? 1 : 0;
}

hashgrove_result hashgrove_key_signature_index(const hashgrove_key* key, unsigned flags,
                                               const uint8_t* signature, size_t size,
                                               uint64_t* index) {
  return guarded([&] {
    expect(key != nullptr && index != nullptr, "an argument is NULL");
    expect((flags & ~HASHGROVE_BARE_LMS) == 0, "unknown flag");
    expect(key->key.algorithm().scheme() != Scheme::slh_dsa,
           "only an XMSS or LMS signature has an index");
    const Request request{.bare_lms = flags != 0};
    request.check(key->key);
    const std::optional<uint64_t> found = request.index_of(key->key, data_of(signature, size));
    if (!found) throw Error(Reason::bad_signature, "it does not have the form of this key's");
    *index = *found;
  });
}

hashgrove_result hashgrove_key_signatures_left(hashgrove_engine* engine, const hashgrove_key* key,
                                               uint64_t* left) {
  return guarded([&] {
    expect(engine != nullptr && key != nullptr && left != nullptr, "an argument is NULL");
    *left = engine->runtime.keyring().signatures_left(key->key).value_or(UINT64_MAX);
  });
}
