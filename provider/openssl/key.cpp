#include "provider/openssl/key.h"

#include <algorithm>

#include "provider/openssl/async_wait.h"

namespace hashgrove::provider {
namespace {

void check_size(const Key& key, const char* part, size_t size, size_t expected) {
  if (size == expected) return;
  throw Error(Reason::invalid_key, std::string("the ") + part + " of " + key.algorithm().name() +
                                       " has " + std::to_string(expected) + " bytes, not " +
                                       std::to_string(size));
}

}  // namespace

Bytes Key::public_key() const {
  if (!has_public_) throw Error(Reason::invalid_key, "the key is empty");
  return {bytes_ + params().public_key_bytes(), params().public_key_bytes()};
}

Bytes Key::private_key() const {
  if (!has_private_) throw Error(Reason::not_a_private_key, "the key has only its public half");
  return {bytes_, params().private_key_bytes()};
}

void Key::set_public(Bytes key) {
  check_size(*this, "public key", key.size(), params().public_key_bytes());
  drop_private();
  std::ranges::copy(key, bytes_ + key.size());
  has_public_ = true;
}

void Key::set_private(Bytes key) {
  const size_t half = params().public_key_bytes();
  if (!has_public_ || key.size() != half) {
    check_size(*this, "private key", key.size(), 2 * half);
    if (has_public_ && !std::ranges::equal(key.last(half), public_key())) {
      throw Error(Reason::invalid_key, "the public key differs from the one in the private key");
    }
  }
  std::ranges::copy(key, bytes_);
  has_public_ = has_private_ = true;
}

void Key::drop_private() {
  wipe(bytes_, params().public_key_bytes());
  has_private_ = false;
}

void Key::generate(Bytes seed) {
  Task task;
  JobPreparer::keygen(task, params(), seed.data());
  run_task(*provider_, task);
  std::copy_n(task.input.pk_root, params().n, std::ranges::copy(seed, bytes_).out);
  has_public_ = has_private_ = true;
}

void Key::check_pair() const {
  Task task;
  JobPreparer::keygen(task, params(), private_key().data());
  run_task(*provider_, task);
  if (!std::ranges::equal(Bytes(task.input.pk_root, params().n), public_key().last(params().n))) {
    throw Error(Reason::key_mismatch);
  }
}

}  // namespace hashgrove::provider
