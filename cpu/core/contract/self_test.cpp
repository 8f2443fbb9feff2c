#include "cpu/core/contract/self_test.h"

#include <numeric>

#include "cpu/core/contract/fingerprint.h"

namespace hashgrove {
namespace {

// test/cpp/backend/self_test_test.cpp derives them from the plain reference.
constexpr uint64_t kChecksums[kToyShapeCount][kSuiteCount] = {
    {0x18cc3b1a5aaf39a4, 0x4da4d37de663f6cd, 0xd721a7841e9a4f6f, 0x48d24b0f453009c6,
     0xf67cccbd8d9d01c2, 0xb284a07458285a0e},
    {0x4633e2a6f57a40b4, 0xcacb5f4ebbfc8853, 0x3e7094891e455947, 0x3feb62e041a291d5,
     0x33a8a9349c818e3d, 0x0b7dd08c7f9efa9a},
    {0xa0f35d85428fa4e4, 0xcfcbf9f781faa313, 0xc53d73d239620b3b, 0x4c596989f7cee3e0,
     0x40ac66e11970c3cb, 0xb3db9b38da32bda4}};

constexpr Params toy(ToyShape shape, uint32_t suite) {
  const Family family = suite < 3 ? Family::sha2 : Family::shake;
  const uint32_t n = 16 + 8 * (suite % 3);
  if (shape == ToyShape::low) return {"self-test", family, n, 2, 3, 5, 3};
  if (shape == ToyShape::tall) return {"self-test", family, n, 2, 5, 12, 1};
  return {"self-test", family, n, 2, 8, 10, 3};
}

constexpr auto kAnswers = [] {
  std::array<KnownAnswer, kToyShapeCount * kSuiteCount> answers{};
  for (uint32_t i = 0; i < answers.size(); ++i) {
    answers[i] = {toy(static_cast<ToyShape>(i / kSuiteCount), i % kSuiteCount),
                  kChecksums[i / kSuiteCount][i % kSuiteCount]};
  }
  return answers;
}();
static_assert(std::all_of(kAnswers.begin(), kAnswers.end(),
                          [](const KnownAnswer& answer) { return within_bounds(answer.params); }));

}  // namespace

JobInput KnownAnswer::input() const {
  JobInput input{};
  std::iota(input.sk_seed, input.sk_seed + params.n, 0x10);
  std::iota(input.pk_seed, input.pk_seed + params.n, 0x50);
  std::iota(input.digest, input.digest + params.digest_bytes(), 0xa3);
  return input;
}

const KnownAnswer& known_answer(uint32_t suite, ToyShape shape) {
  return kAnswers[static_cast<size_t>(shape) * kSuiteCount + suite];
}

uint64_t checksum(std::span<const uint8_t> bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), uint64_t{0xcbf29ce484222325},
                         [](uint64_t sum, uint8_t byte) { return (sum ^ byte) * 0x100000001b3; });
}

bool gives_known_answer(const KnownAnswer& answer, TreeCache& cache,
                        const std::function<Status(Job&)>& compute) {
  std::vector<uint8_t> body(answer.params.body_bytes());
  Job job{.input = answer.input(), .params = &answer.params, .body = body.data()};
  const auto gives = [&](Operation operation, Status expected) {
    job.operation = operation;
    return compute(job) == expected;
  };
  const auto signs = [&] {
    std::ranges::fill(body, 0);
    return gives(Operation::sign, Status::ok) && checksum(body) == answer.body_checksum;
  };

  if (!gives(Operation::keygen, Status::ok)) return false;
  // The cache admits a key at its second use, so this spares a signature.
  if (!cache.use(answer.params, fingerprint(job), 2)->layer(answer.params, 1))
    throw std::bad_alloc();
  if (!signs()) return false;
  // A cache that fails its own check still gives the right bytes, so its counts are asked too.
  if (!signs() || cache.stats().cache_hits != 1 || cache.stats().cache_faults != 0) return false;
  if (!gives(Operation::verify, Status::ok)) return false;
  body[0] ^= 1;
  return gives(Operation::verify, Status::bad_signature);
}

}  // namespace hashgrove
