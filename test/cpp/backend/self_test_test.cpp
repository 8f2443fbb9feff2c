// The built-in known answers follow from the standards, and broken code does not give them.

#include <bit>

#include "cpu/core/contract/latch.h"
#include "cpu/slh_dsa/masked_shake.h"
#include "test/cpp/support/shapes.h"
#include "test/cpp/support/support.h"

namespace hashgrove::test {
namespace {

using Block = std::array<uint32_t, 16>;

// RFC 8439, section 2.3, with the number of rounds as data.
Block chacha(const Block& start, int rounds) {
  Block x = start;
  const auto quarter_round = [&x](int a, int b, int c, int d) {
    for (const auto& [first, second] : {std::pair(16, 12), std::pair(8, 7)}) {
      x[d] = std::rotl(x[d] ^ (x[a] += x[b]), first);
      x[b] = std::rotl(x[b] ^ (x[c] += x[d]), second);
    }
  };
  for (int round = 0; round < rounds; ++round) {
    const int slant = round % 2;
    for (int i = 0; i < 4; ++i)
      quarter_round(i, 4 + (i + slant) % 4, 8 + (i + 2 * slant) % 4, 12 + (i + 3 * slant) % 4);
  }
  for (size_t i = 0; i < x.size(); ++i) x[i] += start[i];
  return x;
}

Block chacha_start(uint32_t counter, uint32_t block) {
  Block start = {0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, counter, block, 9, 0};
  std::memcpy(start.data(), "expand 32-byte k", 16);
  return start;
}

Status first_job(const cpu::CpuOptions& options, const char* name, Operation operation) {
  cpu::CpuBackend backend(options);
  Blob body(set(name).body_bytes());
  Job job{.params = &set(name), .body = body.data(), .operation = operation};
  const Status status = run_and_wait(job, [&](Jobs jobs) { backend.run(jobs); });
  EXPECT_EQ(status == Status::unavailable, backend.out_of_service());
  EXPECT_EQ(backend.stats().cache_hits + backend.stats().cache_bytes, 0U);
  return status;
}

TEST(SelfTest, AnswersFollowFromTheReference) {
  for (uint32_t suite = 0; suite < (quick() ? 1 : kSuiteCount); ++suite) {
    for (const ToyShape shape : {ToyShape::low, ToyShape::tall, ToyShape::crowned}) {
      if (quick() && shape == ToyShape::crowned) continue;
      const KnownAnswer& answer = known_answer(suite, shape);
      EXPECT_EQ(answer.params.suite(), suite);
      const uint64_t derived = checksum(reference_body(answer.params, answer.input()));
      EXPECT_EQ(answer.body_checksum, derived) << std::hex << "0x" << derived;
    }
  }
}

TEST(SelfTest, MasksAreChaCha12OnEachInstructionSet) {
  const Block start = chacha_start(10, 0);
  Block stream{};
  int size = 0;
  const Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> cipher(EVP_CIPHER_CTX_new());
  const auto* bytes = reinterpret_cast<const uint8_t*>(start.data());
  auto* out = reinterpret_cast<uint8_t*>(stream.data());
  EVP_EncryptInit(cipher.get(), EVP_chacha20(), bytes + 16, bytes + 48);
  EVP_EncryptUpdate(cipher.get(), out, &size, out, sizeof stream);
  ASSERT_EQ(chacha(start, 20), stream);

  for (const std::string_view name : cpu::supported_isas()) {
    const cpu::Isa isa = *cpu::find_isa(name);
    EXPECT_TRUE(cpu::masks_give_known_answer(isa)) << name;
    const uint32_t blocks = 2 * isa.keccak.bulk->width;
    std::vector<uint32_t> drawn(32 * blocks);
    cpu::MaskSource source{{1, 2, 3, 4, 5, 6, 7, 8}, 9, 10};
    isa.keccak.bulk->draw_masks(source, drawn.data());
    for (uint32_t i = 0; i < drawn.size(); ++i) {
      const uint32_t word = i / blocks;
      ASSERT_EQ(drawn[i], chacha(chacha_start(10 + word / 16, i % blocks), 12)[word % 16]) << name;
    }
  }
}

class BrokenUnit : public testing::Test {
 protected:
  static inline cpu::HashUnit sound_;
  cpu::HashUnit broken_ = sound_ = *cpu::find_isa("portable")->keccak.bulk;
  cpu::CpuOptions options_ = [this] {
    cpu::Isa isa = *cpu::find_isa("portable");
    isa.keccak = {&broken_, &broken_};
    return cpu::CpuOptions{isa};
  }();
};

TEST_F(BrokenUnit, AllZeroMasksFail) {
  broken_.draw_masks = [](cpu::MaskSource& source, void*) { source.counter += 2; };
  EXPECT_EQ(first_job(options_, "SHAKE-128f", Operation::keygen), Status::ok);
  options_.masking = true;
  EXPECT_EQ(first_job(options_, "SHAKE-128f", Operation::keygen), Status::unavailable);
}

// Only wots_sign takes a secret chain partway, and an `f` set calls it only for a cached layer.
TEST_F(BrokenUnit, AWrongPartialChainFails) {
  broken_.chain[0] = [](const cpu::LaneInput& input, const cpu::ChainRun& run, uint32_t lanes) {
    sound_.chain[0](input, run, lanes);
    if (run.from_secret && run.steps > 1 && run.steps < kChainSteps) run.value[0].lane[0] ^= 1;
  };
  EXPECT_EQ(first_job(options_, "SHAKE-128f", Operation::sign), Status::unavailable);
}

TEST_F(BrokenUnit, AWrongNodeHighInATreeFailsBeforeTheFirstTallSignature) {
  broken_.pair[0] = [](const cpu::LaneInput& input, const cpu::Row* in, uint32_t nodes,
                       cpu::Row* out, uint32_t lanes) {
    sound_.pair[0](input, in, nodes, out, lanes);
    if (input.address.type.lane[0] == kXmssTree && input.address.chain_or_height.lane[0] > 4)
      out[0].lane[0] ^= 1;
  };
  EXPECT_EQ(first_job(options_, "SHAKE-128f", Operation::keygen), Status::ok);
  EXPECT_EQ(first_job(options_, "SHAKE-128s", Operation::sign), Status::unavailable);
}

}  // namespace
}  // namespace hashgrove::test
