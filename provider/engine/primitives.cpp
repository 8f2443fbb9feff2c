#include "provider/engine/primitives.h"

#include <openssl/rand.h>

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

Digest::Digest(Primitives& primitives) : primitives_(primitives), context_(EVP_MD_CTX_new()) {
  if (!context_) throw std::bad_alloc();
}

Digest::Digest(const Digest& other) : Digest(other.primitives_) {
  id_ = other.id_;
  require(EVP_MD_CTX_copy_ex(context_.get(), other.context_.get()), "copying a digest");
}

Digest& Digest::start(HashId id) {
  id_ = id;
  require(EVP_DigestInit_ex(context_.get(), primitives_.hash(id), nullptr), "starting a digest");
  return *this;
}

Digest& Digest::add(Bytes bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()), "hashing");
  return *this;
}

Bytes Digest::finish(std::span<uint8_t> out) {
  if (id_ == HashId::shake128 || id_ == HashId::shake256) {
    require(EVP_DigestFinalXOF(context_.get(), out.data(), out.size()), "finishing a digest");
    return out;
  }
  unsigned size = 0;
  require(EVP_DigestFinal_ex(context_.get(), out.data(), &size), "finishing a digest");
  return out.first(size);
}

}  // namespace hashgrove
