#include "provider/engine/primitives.h"

#include <openssl/rand.h>

#include <algorithm>
#include <array>

#include "cpu/core/contract/fault_injection.h"
#include "provider/engine/engine.h"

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

void Primitives::on_two_cores(const std::function<void(size_t)>& pass) const {
  std::exception_ptr failures[2];
  engine_().cpu().pool().parallel_for(2, [&](size_t i) {
    try {
      pass(i);
    } catch (const std::exception&) {
      failures[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void Primitives::count_fault(const char* where) const { engine_().count_fault(where); }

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
  const auto update = [&](size_t pass) {
    require(EVP_DigestUpdate((pass == 0 ? context_ : twin_).get(), bytes.data(), bytes.size()),
            "hashing");
  };
  twin_ ? primitives_.side_by_side(bytes.size(), update) : update(0);
  return *this;
}

Bytes Digest::finish(std::span<uint8_t> out) {
  const Bytes result = finish(context_, out);
  if (!twin_) return result;
  fault_point(FaultSite::message, out.data(), result.size());
  std::array<uint8_t, EVP_MAX_MD_SIZE> room{};
  const Bytes again = finish(twin_, std::span(room).first(std::min(result.size(), room.size())));
  if (!std::ranges::equal(result, again)) {
    wipe(out.data(), result.size());
    primitives_.count_fault(kInMessageHash);
    throw Error(Reason::fault_detected, kInMessageHash);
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
