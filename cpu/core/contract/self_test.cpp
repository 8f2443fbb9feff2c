#include "cpu/core/contract/self_test.h"

#include <numeric>
#include <vector>

#include "cpu/core/contract/latch.h"

namespace hashgrove {
namespace {

constexpr Params toy(Family family, uint32_t n) { return {"self-test", family, n, 2, 3, 5, 3}; }

constexpr Params kToySets[kSuiteCount] = {toy(Family::sha2, 16),  toy(Family::sha2, 24),
                                          toy(Family::sha2, 32),  toy(Family::shake, 16),
                                          toy(Family::shake, 24), toy(Family::shake, 32)};

// FNV-1a of each signature's body. test/test_self_test.py derives them from the standard.
constexpr uint64_t kChecksums[kSuiteCount] = {0x18cc3b1a5aaf39a4, 0x4da4d37de663f6cd,
                                              0xd721a7841e9a4f6f, 0x48d24b0f453009c6,
                                              0xf67cccbd8d9d01c2, 0xb284a07458285a0e};

uint64_t checksum(const std::vector<uint8_t>& bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), uint64_t{0xcbf29ce484222325},
                         [](uint64_t sum, uint8_t byte) { return (sum ^ byte) * 0x100000001b3; });
}

}  // namespace

SelfTestResult self_test(uint32_t suite, const std::function<void(Jobs)>& submit) {
  const Params& params = kToySets[suite];
  std::vector<uint8_t> body(params.body_bytes());
  Job job{.params = &params, .body = body.data()};
  std::iota(job.input.sk_seed, job.input.sk_seed + params.n, 0x10);
  std::iota(job.input.pk_seed, job.input.pk_seed + params.n, 0x50);
  std::iota(job.input.digest, job.input.digest + params.digest_bytes(), 0xa3);
  const auto gives = [&](Operation operation, Status expected) {
    job.operation = operation;
    return run_and_wait(job, submit) == expected;
  };

  if (gives(Operation::keygen, Status::ok) && gives(Operation::sign, Status::ok) &&
      checksum(body) == kChecksums[suite] && gives(Operation::verify, Status::ok)) {
    body[0] ^= 1;
    if (gives(Operation::verify, Status::bad_signature)) return {Status::ok, nullptr};
  }
  if (job.status >= Status::refused) return {job.status, job.reason};
  return {Status::unavailable, kSelfTestFailed};
}

}  // namespace hashgrove
