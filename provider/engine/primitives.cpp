#include "provider/engine/primitives.h"

#include <openssl/rand.h>

#include <algorithm>
#include <array>

#include "cpu/core/hash/secret.h"
#include "provider/base/error.h"

namespace hashgrove {

Primitives::~Primitives() {
  for (const auto& hash : hashes_) EVP_MD_free(hash);
}

const EVP_MD* Primitives::hash(HashId id) {
  std::atomic<EVP_MD*>& slot = hashes_[static_cast<size_t>(id)];
  EVP_MD* known = slot.load(std::memory_order_acquire);
  if (known != nullptr) return known;
  EVP_MD* fetched = EVP_MD_fetch(library_, hash_name(id), nullptr);
  if (fetched == nullptr) {
    throw Error(Reason::libcrypto_failed,
                std::string(hash_name(id)) + " is missing; activate the default provider too");
  }
  if (slot.compare_exchange_strong(known, fetched)) return fetched;
  EVP_MD_free(fetched);
  return known;
}

void Primitives::random(std::span<uint8_t> out) const {
  if (RAND_priv_bytes_ex(library_, out.data(), out.size(), 0) != 1) throw Error(Reason::no_entropy);
}

Digest::Context Digest::new_context() {
  Context context(EVP_MD_CTX_new());
  if (!context) throw std::bad_alloc();
  return context;
}

Digest::Digest(Primitives& primitives, bool twice)
    : primitives_(primitives), context_(new_context()), twin_(twice ? new_context() : nullptr) {}

Digest::Digest(const Digest& other) : Digest(other.primitives_, other.twin_ != nullptr) {
  id_ = other.id_;
  require(EVP_MD_CTX_copy_ex(context_.get(), other.context_.get()), "copying a digest");
  if (twin_) require(EVP_MD_CTX_copy_ex(twin_.get(), other.twin_.get()), "copying a digest");
}

Digest& Digest::start(HashId id) {
  id_ = id;
  const EVP_MD* hash = primitives_.hash(id);
  require(EVP_DigestInit_ex(context_.get(), hash, nullptr), "starting a digest");
  if (twin_) require(EVP_DigestInit_ex(twin_.get(), hash, nullptr), "starting a digest");
  return *this;
}

Digest& Digest::add(Bytes bytes) {
  // The twin follows closely enough to find its input in the processor's cache.
  constexpr size_t kStride = 1 << 17;
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.size(), kStride);
    require(EVP_DigestUpdate(context_.get(), bytes.data(), size), "hashing");
    if (twin_) require(EVP_DigestUpdate(twin_.get(), bytes.data(), size), "hashing");
    bytes = bytes.subspan(size);
  }
  return *this;
}

Bytes Digest::finish(std::span<uint8_t> out) {
  const Bytes result = finish(context_, out);
  if (!twin_) return result;
  Wiped<std::array<uint8_t, EVP_MAX_MD_SIZE>> room{};
  const Bytes again = finish(twin_, std::span(room).first(std::min(result.size(), room.size())));
  int difference = CRYPTO_memcmp(again.data(), out.data(), again.size());
  declassify(&difference, sizeof difference);
  if (difference != 0 || again.size() != result.size()) {
    wipe(out.data(), result.size());
    throw Error(Reason::fault_detected, "two hashes of the message differ");
  }
  return result;
}

Bytes Digest::finish(const Context& context, std::span<uint8_t> out) const {
  if (id_ == HashId::shake128 || id_ == HashId::shake256) {
    require(EVP_DigestFinalXOF(context.get(), out.data(), out.size()), "finishing a digest");
    return out;
  }
  unsigned size = 0;
  require(EVP_DigestFinal_ex(context.get(), out.data(), &size), "finishing a digest");
  return out.first(size);
}

}  // namespace hashgrove
