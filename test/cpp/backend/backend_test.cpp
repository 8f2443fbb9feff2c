// Every back end gives the same bytes, whatever the batch, the threads and the cache.

#include "test/cpp/support/support.h"

namespace hashgrove::test {
namespace {

class Backends : public OnEachBackend {
 protected:
  Runtime reference_{settings_with({{"cache_mib", "0"}}), nullptr};
};

TEST_P(Backends, AgreeWithADifferentKeyInEveryLane) {
  Runtime runtime(settings(), nullptr);
  for (const Params* params : sets_to_test()) {
    const size_t count = params->tree_height > 4 ? 1 : quick() ? 3 : 19;
    const auto cases = random_cases(reference_, *params, count, count, 1);
    expect_same(run_all(runtime, cases, Operation::keygen), cases);
    const auto signatures = run_all(runtime, cases, Operation::sign);
    expect_same(signatures, run_all(reference_, cases, Operation::sign));
    expect_same(run_all(runtime, signatures, Operation::verify), signatures);
  }
}

TEST_P(Backends, FindEachInvalidSignatureOfABatch) {
  Runtime runtime(settings({{"threads", "1"}}), nullptr);
  std::mt19937_64 random(2);
  for (const Params* params : sets_to_test()) {
    const auto sound =
        run_all(reference_, random_cases(reference_, *params, 2, 2, 3), Operation::sign);
    std::vector<Case> cases;
    std::vector<Status> expected;
    for (size_t i = 0; i < (GetParam() == "cuda" && !quick() ? 1111 : 37); ++i) {
      Case& job = cases.emplace_back(sound[i % 2]);
      expected.push_back(random() % 2 == 0 ? Status::ok : Status::bad_signature);
      if (expected.back() != Status::ok) job.body[random() % job.body.size()] ^= 1U << random() % 8;
    }
    std::vector<Status> actual;
    for (const Case& job : run_all(runtime, cases, Operation::verify))
      actual.push_back(job.task.status);
    EXPECT_EQ(actual, expected) << params->name;
  }
}

TEST_P(Backends, ReleaseNothingForAKeyWhoseRootIsWrong) {
  Runtime runtime(settings(), nullptr);
  auto cases = random_cases(reference_, set("SHA2-128f"), 6, 1, 4);
  for (size_t i = 1; i < cases.size(); i += 2) cases[i].task.input.pk_root[15] ^= 1;
  cases = run_all(runtime, cases, Operation::sign);
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(cases[i].task.status, i % 2 == 0 ? Status::ok : Status::key_mismatch);
    EXPECT_EQ(std::ranges::count(cases[i].body, cases[i].body[0]) == std::ssize(cases[i].body),
              i % 2 == 1);
  }
}

TEST_P(Backends, TakeMixedSetsInOneQueue) {
  Runtime runtime(settings(), nullptr);
  std::vector<Case> cases;
  for (uint64_t round = 0; round < 2; ++round) {
    for (const char* name : {"SHA2-128f", "SHAKE-128f", "SHA2-192f"}) {
      cases.push_back(random_cases(reference_, set(name), 1, 1, round)[0]);
    }
  }
  expect_same(run_all(runtime, cases, Operation::sign),
              run_all(reference_, cases, Operation::sign));
}

TEST_P(Backends, MaskingChangesNoByte) {
  Runtime runtime(settings({{"masking", "on"}}), nullptr);
  const Blob seed(96, 7);
  if (GetParam() == "cuda") {
    EXPECT_CONTAINS(error_of([&] { generate(runtime, set("SHAKE-256f"), seed); }),
                    "only the CPU back end can mask");
    return;
  }
  for (const char* name : {"SHAKE-128f", "SHAKE-192f", "SHAKE-256f"}) {
    const Params& params = set(name);
    const Blob key = generate(runtime, params, Bytes(seed).first(params.seed_bytes()));
    // The lengths put PRF_msg's padding on each side of a block's end.
    for (size_t size = 134 - 2 * params.n; size < 137 - 2 * params.n; size += quick() ? 3 : 1) {
      const Blob body(size + 136, 9);
      EXPECT_TRUE(sign(runtime, params, key, Message::raw(body)) ==
                  sign(reference_, params, key, Message::raw(body)));
    }
  }
  const Blob key = generate(reference_, set("SHA2-256f"), seed);
  EXPECT_CONTAINS(error_of([&] { generate(runtime, set("SHA2-256f"), seed); }), "only SHAKE keys");
  EXPECT_CONTAINS(error_of([&] { sign(runtime, set("SHA2-256f"), key, Message::raw({})); }),
                  "only SHAKE keys");
  EXPECT_TRUE(verify(runtime, set("SHA2-256f"), Bytes(key).last(64), Message::raw({}),
                     sign(reference_, set("SHA2-256f"), key, Message::raw({}))));
}

ON_EACH_BACKEND(Backends);

TEST(Threads, ChangeNoByte) {
  Runtime single(settings_with({{"threads", "1"}, {"cache_mib", "0"}}), nullptr);
  for (const char* name : {"SHA2-128f", quick() ? "SHAKE-128f" : "SHA2-192s"}) {
    const auto cases = random_cases(single, set(name), 1, 1, 5);
    const auto expected = run_all(single, cases, Operation::sign);
    for (const char* threads : {"2", "3", "17"}) {
      Runtime runtime(settings_with({{"threads", threads}}), nullptr);
      expect_same(run_all(runtime, cases, Operation::keygen), cases);
      expect_same(run_all(runtime, cases, Operation::sign), expected);
    }
  }
}

TEST(CpuCache, ChangesNoByteColdOrWarm) {
  Runtime reference(settings_with({{"cache_mib", "0"}}), nullptr);
  // The layers of both keys together. Only one key's second layer of SHA2-128s fits.
  for (const auto& [name, cached_layers] :
       {std::pair("SHA2-128f", quick() ? 6U : 8U), std::pair("SHA2-256f", quick() ? 4U : 6U),
        quick() ? std::pair("SHAKE-128f", 6U) : std::pair("SHA2-128s", 3U)}) {
    Runtime runtime(settings_with({{"threads", "4"}}), nullptr);
    const auto cases =
        random_cases(reference, set(name), set(name).tree_height > 4 ? 20 : 12, 2, 6);
    const auto expected = run_all(reference, cases, Operation::sign);
    // A key earns its deeper layers late, so go on until every signature of a pass reads them.
    uint64_t hits_in_pass = 0;
    for (int pass = 0; hits_in_pass < cached_layers * cases.size() / 2; ++pass) {
      ASSERT_LT(pass, 40) << "the cache does not fill for " << name;
      const uint64_t before = counter(runtime, "cache-hits");
      expect_same(run_all(runtime, cases, Operation::sign), expected);
      hits_in_pass = counter(runtime, "cache-hits") - before;
    }
    EXPECT_GT(counter(runtime, "cache-hits"), cases.size());
    EXPECT_LE(counter(runtime, "cache-bytes"), 16U << 20);
  }
}

TEST(CpuCache, CostsNothingToAKeyThatSignsOnce) {
  Runtime runtime(settings_with({}), nullptr);
  run_all(runtime, random_cases(runtime, set("SHA2-128f"), 5, 5, 7), Operation::sign);
  EXPECT_EQ(counter(runtime, "cpu-sign"), 5U);
  EXPECT_EQ(counter(runtime, "cache-bytes"), 0U);
}

TEST(CpuCache, GivesNoTreeToAnotherSeedWithTheSamePublicKey) {
  Runtime runtime(settings_with({}), nullptr);
  auto cases = random_cases(runtime, set("SHA2-128f"), 4, 1, 8);
  run_all(runtime, cases, Operation::sign);
  for (Case& job : cases) job.task.input.sk_seed[0] ^= 1;
  for (const Case& job : run_all(runtime, cases, Operation::sign))
    EXPECT_EQ(job.task.status, Status::key_mismatch);
}

}  // namespace
}  // namespace hashgrove::test
