#include "provider/engine/job_preparer.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "cpu/core/contract/fault_injection.h"
#include "cpu/core/contract/self_test.h"
#include "cpu/cpu_backend.h"
#include "cpu/slh_dsa/masked_shake.h"
#include "cpu/threads/large_stack.h"
#include "provider/engine/message_passes.h"

namespace hashgrove {
namespace {

HashId message_hash(const Params& params) {
  if (params.family == Family::shake) return HashId::shake256;
  return params.n == 16 ? HashId::sha256 : HashId::sha512;
}

using RandomizerBytes = std::array<uint8_t, kMaxN>;
using DigestBytes = std::array<uint8_t, sizeof(JobInput::digest)>;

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
      cpu::on_large_stack([&] {
        masked_ = std::make_unique<cpu::MaskedShake256>(masks);
        masked_->absorb(prf_key_);
      });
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

  RandomizerBytes finish() {
    RandomizerBytes result{};
    uint8_t* out = result.data();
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
    fault_point(FaultSite::message, out, params_.n);
    return result;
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
  std::unique_ptr<cpu::MaskedShake256> masked_;  // large, and an async job's stack is cold
};

// H_msg.
class MessageDigest {
 public:
  MessageDigest(Digest& digest, const Params& params, const uint8_t* randomizer,
                const uint8_t* public_key)
      : digest_(digest),
        params_(params),
        randomizer_(randomizer, params.n),
        pk_seed_(public_key, params.n) {
    digest_.start(message_hash(params))
        .add(randomizer_)
        .add({public_key, params.public_key_bytes()});
  }

  void add(Bytes bytes) { digest_.add(bytes); }

  DigestBytes finish() {
    DigestBytes result{};
    const auto out = std::span(result).first(params_.digest_bytes());
    if (params_.family == Family::shake) {
      digest_.finish(out);
    } else {
      mgf1(out);
    }
    fault_point(FaultSite::message, out.data(), out.size());
    return result;
  }

 private:
  // Over R, PK.seed and the hash so far.
  void mgf1(std::span<uint8_t> out) {
    uint8_t inner[64];
    const Bytes hash = digest_.finish(inner);
    for (size_t done = 0; done < out.size(); done += hash.size()) {
      const uint8_t counter[] = {0, 0, 0, static_cast<uint8_t>(done / hash.size())};
      uint8_t block[64];
      digest_.start(message_hash(params_)).add(randomizer_).add(pk_seed_);
      digest_.add(hash).add(counter).finish(block);
      std::copy_n(block, std::min(hash.size(), out.size() - done), out.data() + done);
    }
  }

  Digest& digest_;
  const Params& params_;
  Bytes randomizer_;
  Bytes pk_seed_;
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
  for (int tries = 1;; ++tries) {
    Job job;
    uint8_t results[kMaxN + sizeof job.input.digest];
    JobPreparer(primitives_, masking_ && set.family == Family::shake, false)
        .prepare_signing(job, set, bytes, bytes + 128, Message::pure({bytes, 3}, bytes), results);
    const uint8_t* end = std::copy_n(job.input.digest, set.digest_bytes(), results + set.n);
    if (checksum(Bytes(results, end)) == kChecksums[suite]) break;
    primitives_.count_fault(kInMessageHash);
    if (tries == kTriesAfterFaults)
      throw Error(Reason::backend_unavailable, std::string("message hashing: ") + kSelfTestFailed);
  }
  primitives_.tested_[suite].store(true, std::memory_order_relaxed);
}

void JobPreparer::prepare_signing(Job& job, const Params& params, const uint8_t* private_key,
                                  const uint8_t* entropy, const Message& message,
                                  uint8_t* signature) {
  const uint8_t* prf_key = private_key + params.n;
  const uint8_t* public_key = prf_key + params.n;
  if (entropy == nullptr) entropy = public_key;
  const MessagePasses passes(primitives_, message, job.checked || fault_check_);
  std::optional<Randomizer> prf_msg[2];
  const std::array<RandomizerBytes, 2> randomizers = passes.hash(
      [&](size_t pass) { prf_msg[pass].emplace(digest(pass), params, prf_key, entropy, masking_); },
      [&](size_t pass, Bytes bytes) { prf_msg[pass]->add(bytes); },
      [&](size_t pass) { return prf_msg[pass]->finish(); });

  // R is a MAC of the first reading, so making it again shows whether the second was the same.
  const bool compare_readings = message.may_change();
  std::optional<MessageDigest> h_msg[2];
  const auto results = passes.hash(
      [&](size_t pass) {
        h_msg[pass].emplace(digest(pass), params, randomizers[pass].data(), public_key);
        if (compare_readings)
          prf_msg[pass].emplace(digest(2 + pass), params, prf_key, entropy, masking_);
      },
      [&](size_t pass, Bytes bytes) {
        h_msg[pass]->add(bytes);
        if (compare_readings) prf_msg[pass]->add(bytes);
      },
      [&](size_t pass) {
        return std::pair(h_msg[pass]->finish(),
                         compare_readings ? prf_msg[pass]->finish() : randomizers[pass]);
      });
  if (results[0].second != randomizers[0]) throw Error(Reason::message_changed);

  start_job(job, params, Operation::sign);
  set_public_key(job, public_key);
  std::copy_n(private_key, params.n, job.input.sk_seed);
  std::ranges::copy(results[0].first, job.input.digest);
  std::copy_n(randomizers[0].data(), params.n, signature);
  job.body = signature + params.n;
  // The back end checks the copy of the key against PK.root, but nothing else would check these.
  if (passes.count() == 2 &&
      (CRYPTO_memcmp(job.input.digest, &results[1].first, sizeof(DigestBytes)) != 0 ||
       CRYPTO_memcmp(signature, &randomizers[1], params.n) != 0)) {
    primitives_.count_fault(kInMessageHash);
    throw Error(Reason::fault_detected, kInMessageHash);
  }
}

void JobPreparer::verify(Job& job, const Params& params, const uint8_t* public_key,
                         const Message& message, const uint8_t* signature) {
  self_test(params);
  start_job(job, params, Operation::verify);
  set_public_key(job, public_key);
  MessageDigest h_msg(digest(0), params, signature, public_key);
  message.feed([&](Bytes bytes) { h_msg.add(bytes); });
  std::ranges::copy(h_msg.finish(), job.input.digest);
  job.body = const_cast<uint8_t*>(signature) + params.n;
}

Digest& JobPreparer::digest(size_t index) {
  std::optional<Digest>& slot = digests_[index];
  return slot ? *slot : slot.emplace(primitives_);
}

}  // namespace hashgrove
