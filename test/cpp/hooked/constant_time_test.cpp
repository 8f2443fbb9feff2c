// Under Valgrind, secrets are marked undefined, so any branch or address that depends on one is an
// error. This is linked with the test hooks, which mark what becomes public.

#include <valgrind/memcheck.h>

#include "test/cpp/support/support.h"

namespace hashgrove::test {
namespace {

void sign_with_tracked_secrets(const NamedValues& values, const Params& params) {
  SCOPED_TRACE(params.name);
  Runtime runtime(settings_with(values), nullptr);
  std::mt19937_64 random(1);
  Blob seed = random_bytes(random, params.seed_bytes());
  VALGRIND_MAKE_MEM_UNDEFINED(seed.data(), 2 * params.n);
  const Blob key = generate(runtime, params, seed);
  // The third signature of a key reads the cache, which is the same code for every set.
  for (int round = 0; round < (params.suite() == 0 ? 3 : 1); ++round) {
    const Blob signature = sign(runtime, params, key, Message::raw({}));
    EXPECT_EQ(VALGRIND_CHECK_MEM_IS_DEFINED(signature.data(), signature.size()), 0U);
  }
  uint8_t undefined_bits = 0;
  EXPECT_EQ(VALGRIND_GET_VBITS(key.data(), &undefined_bits, 1), 1U);
  EXPECT_EQ(undefined_bits, 0xff) << "the secret was not being tracked";
}

TEST(ConstantTime, NoBranchOrAddressDependsOnASecret) {
  if (RUNNING_ON_VALGRIND == 0) GTEST_SKIP() << "needs Valgrind";
  for (const std::string_view isa : cpu::supported_isas()) {
    const NamedValues values = {{"isa", std::string(isa)}, {"threads", "1"}};
    for (const char* name : {"SHA2-128f", "SHA2-192f", "SHAKE-128f"})
      sign_with_tracked_secrets(values, set(name));
    sign_with_tracked_secrets({values[0], values[1], {"masking", "on"}}, set("SHAKE-128f"));
  }
  sign_with_tracked_secrets({{"threads", "1"}, {"fault_check", "off"}}, set("SHA2-256f"));
  EXPECT_EQ(VALGRIND_COUNT_ERRORS, 0U);
}

}  // namespace
}  // namespace hashgrove::test
