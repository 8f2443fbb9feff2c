#include "provider/engine/job_preparer.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "cpu/core/contract/self_test.h"
#include "cpu/cpu_backend.h"
#include "cpu/slh_dsa/masked_shake.h"
#include "cpu/threads/large_stack.h"
#include "provider/base/error.h"

namespace hashgrove {
namespace {

HashId message_hash(const Params& params) {
  if (params.family == Family::shake) return HashId::shake256;
  return params.n == 16 ? HashId::sha256 : HashId::sha512;
}

// PRF_msg. HMAC is spelled out over one reused digest, because setting up an EVP_MAC costs more
// than a GPU takes to sign.
class Randomizer {
 public:
  Randomizer(Digest& digest, const Params& params, const uint8_t* prf_key, const uint8_t* entropy,
             bool masking)
      : digest_(digest), params_(params), prf_key_(prf_key, params.n) {
    if (params.family == Family::sha2) {
      start_hmac_pass(0x36);
    } else if (masking) {
      Wiped<cpu::MaskSource> masks{};
      if (!cpu::seed_masks(masks)) throw Error(Reason::no_entropy, "no entropy for masks");
      cpu::on_large_stack([&] { masked_.emplace(masks).absorb(prf_key_); });
    } else {
      digest_.start(HashId::shake256).add(prf_key_);
    }
    add({entropy, params.n});
  }

  void add(Bytes bytes) {
    if (masked_) {
      cpu::on_large_stack([&] { masked_->absorb(bytes); });
    } else {
      digest_.add(bytes);
    }
  }

  void finish(uint8_t* out) {
    if (masked_) {
      cpu::on_large_stack([&] { masked_->finish({out, params_.n}); });
    } else if (params_.family == Family::shake) {
      digest_.finish({out, params_.n});
    } else {
      Wiped<std::array<uint8_t, 64>> hash{};
      const Bytes inner = digest_.finish(hash);
      start_hmac_pass(0x5c);
      std::copy_n(digest_.add(inner).finish(hash).data(), params_.n, out);
    }
    declassify(out, params_.n);
  }

 private:
  void start_hmac_pass(uint8_t pad) {
    Wiped<std::array<uint8_t, 128>> block{};
    block.fill(pad);
    for (size_t i = 0; i < prf_key_.size(); ++i) block[i] ^= prf_key_[i];
    digest_.start(message_hash(params_)).add(Bytes(block).first(params_.n == 16 ? 64 : 128));
  }

  Digest& digest_;
  const Params& params_;
  Bytes prf_key_;
  std::optional<cpu::MaskedShake256> masked_;
};

void start_job(Job& job, const Params& params, Operation operation) {
  job.input = {};
  job.params = &params;
  job.operation = operation;
}

void set_public_key(Job& job, const uint8_t* public_key) {
  std::copy_n(public_key, job.params->n, job.input.pk_seed);
  std::copy_n(public_key + job.params->n, job.params->n, job.input.pk_root);
}

}  // namespace

void JobPreparer::keygen(Job& job, const Params& params, const uint8_t* seed) {
  start_job(job, params, Operation::keygen);
  std::copy_n(seed, params.n, job.input.sk_seed);
  std::copy_n(seed + size_t{2} * params.n, params.n, job.input.pk_seed);
}

void JobPreparer::sign(Job& job, const Params& params, const uint8_t* private_key,
                       const uint8_t* entropy, const Message& message, uint8_t* signature) {
  if (masking_ && params.family != Family::shake) {
    throw Error(Reason::refused, cpu::kMaskingNeedsShake);
  }
  self_test(params);
  prepare_signing(job, params, private_key, entropy, message, signature);
}

// A known answer for PRF_msg and H_msg, before a suite's first use. The `f` set has the suite's
// longest digest, which at n = 16 takes MGF1 a second block.
void JobPreparer::self_test(const Params& params) {
  // FNV-1a of R and the digest. test/test_results.py derives them from the standard.
  constexpr uint64_t kChecksums[kSuiteCount] = {0x7c357f060c445e4a, 0xa9c7fa7167bcdd72,
                                                0x13e798837112e129, 0x341362c87424a78d,
                                                0x6b7191d0dcb6bbe4, 0x0a02d60564e3b622};
  const uint32_t suite = params.suite();
  if (primitives_.tested_[suite].load(std::memory_order_relaxed)) return;
  const Params& set = kSets[2 * suite + 1];
  uint8_t bytes[256];
  std::iota(std::begin(bytes), std::end(bytes), uint8_t{0});
  Job job;
  uint8_t results[kMaxN + sizeof job.input.digest];
  JobPreparer(primitives_, masking_ && set.family == Family::shake)
      .prepare_signing(job, set, bytes, bytes + 128, Message::pure({bytes, 3}, bytes), results);
  uint8_t* end = std::copy_n(job.input.digest, set.digest_bytes(), results + set.n);
  const uint64_t checksum =
      std::accumulate(results, end, uint64_t{0xcbf29ce484222325},
                      [](uint64_t sum, uint8_t byte) { return (sum ^ byte) * 0x100000001b3; });
  if (checksum != kChecksums[suite])
    throw Error(Reason::backend_unavailable, std::string("message hashing: ") + kSelfTestFailed);
  primitives_.tested_[suite].store(true, std::memory_order_relaxed);
}

void JobPreparer::prepare_signing(Job& job, const Params& params, const uint8_t* private_key,
                                  const uint8_t* entropy, const Message& message,
                                  uint8_t* signature) {
  const uint8_t* prf_key = private_key + params.n;
  const uint8_t* public_key = prf_key + params.n;
  if (entropy == nullptr) entropy = public_key;
  uint8_t randomizer[kMaxN];
  Randomizer first_pass(digest_, params, prf_key, entropy, masking_);
  message.feed([&](Bytes bytes) { first_pass.add(bytes); });
  first_pass.finish(randomizer);

  start_digest(params, randomizer, public_key);
  if (message.may_change()) {
    // R is a MAC of the first reading, so making it again shows whether the second was the same.
    Digest digest(primitives_);
    Randomizer second_pass(digest, params, prf_key, entropy, masking_);
    message.feed([&](Bytes bytes) {
      digest_.add(bytes);
      second_pass.add(bytes);
    });
    uint8_t again[kMaxN];
    second_pass.finish(again);
    if (!std::equal(again, again + params.n, randomizer)) throw Error(Reason::message_changed);
  } else {
    message.feed([&](Bytes bytes) { digest_.add(bytes); });
  }
  start_job(job, params, Operation::sign);
  set_public_key(job, public_key);
  finish_digest(job, randomizer);
  std::copy_n(private_key, params.n, job.input.sk_seed);
  std::copy_n(randomizer, params.n, signature);
  job.body = signature + params.n;
}

void JobPreparer::verify(Job& job, const Params& params, const uint8_t* public_key,
                         const Message& message, const uint8_t* signature) {
  self_test(params);
  start_job(job, params, Operation::verify);
  set_public_key(job, public_key);
  start_digest(params, signature, public_key);
  message.feed([&](Bytes bytes) { digest_.add(bytes); });
  finish_digest(job, signature);
  job.body = const_cast<uint8_t*>(signature) + params.n;
}

void JobPreparer::start_digest(const Params& params, const uint8_t* randomizer,
                               const uint8_t* public_key) {
  digest_.start(message_hash(params))
      .add({randomizer, params.n})
      .add({public_key, params.public_key_bytes()});
}

// The end of H_msg: for SHA2 that is MGF1 over R, PK.seed and the hash so far.
void JobPreparer::finish_digest(Job& job, const uint8_t* randomizer) {
  const Params& params = *job.params;
  const std::span<uint8_t> out(job.input.digest, params.digest_bytes());
  if (params.family == Family::shake) {
    digest_.finish(out);
    return;
  }
  uint8_t inner[64];
  const Bytes hash = digest_.finish(inner);
  for (size_t done = 0; done < out.size(); done += hash.size()) {
    const uint8_t counter[] = {0, 0, 0, static_cast<uint8_t>(done / hash.size())};
    uint8_t block[64];
    digest_.start(message_hash(params))
        .add({randomizer, params.n})
        .add({job.input.pk_seed, params.n});
    digest_.add(hash).add(counter).finish(block);
    std::copy_n(block, std::min(hash.size(), out.size() - done), out.data() + done);
  }
}

}  // namespace hashgrove
