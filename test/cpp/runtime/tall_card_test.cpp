// Tall trees on the stand-in for the device, and the health that they share with FIPS 205.

#include <future>

#include "cpu/tall/self_test.h"
#include "test/cpp/support/stand_in.h"
#include "test/cpp/support/tall_support.h"

namespace hashgrove::test {
namespace {

class TallCards : public SigningOnStandIn {
 protected:
  // In several pieces, since a stand-in takes 32 of these nodes at a time.
  static constexpr tall::NodeRange kNodes{4, 7, 70};

  Blob build(Runtime& runtime) { return build_nodes(runtime, tree_, kNodes); }
  std::string error_of_build(Runtime& runtime) {
    return error_of([&] { build(runtime); });
  }

  const TallSet lms_ = *find_tall_set("LMS_SHA256_M24_H15/LMOTS_SHA256_N24_W2");
  const tall::Tree tree_ = tall::key_tree(lms_, Blob(lms_.seed_bytes(), 3));
  const Blob right_ = build(cpu_);
};

TEST_F(TallCards, GiveTheCpusKeysAndSignatures) {
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  TallSet draft = kDraftSets[1];
  TallSet xmss = *find_tall_set("XMSS-SHA2_10_192");
  draft.height = draft.fors_height = xmss.height = 5;
  for (const TallSet& set : {draft, *find_tall_set("LMS_SHAKE_M32_H5/LMOTS_SHAKE_N32_W2")}) {
    const Blob seed(set.seed_bytes(), 9);
    KeyInMemory on_card(runtime, set, seed);
    KeyInMemory on_cpu(cpu_, set, seed);
    EXPECT_EQ(on_card.made.place, Place::cuda);
    EXPECT_EQ(on_card.made.public_key, on_cpu.made.public_key);
    EXPECT_EQ(on_card.made.nodes, on_cpu.made.nodes);
    EXPECT_EQ(on_card.sign(Message::raw(seed), 3), on_cpu.sign(Message::raw(seed), 3));
  }
  const tall::Tree tree = tall::key_tree(xmss, Blob(xmss.seed_bytes(), 9));
  EXPECT_EQ(build_nodes(runtime, tree, {1, 2, 3}), build_nodes(cpu_, tree, {1, 2, 3}));
}

TEST_F(TallCards, ShareAJobAndTakeTurnsAtSeveral) {
  machine_.card_count = 2;
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  {
    const auto caller = [&] { EXPECT_EQ(build(runtime), right_); };
    const std::jthread callers[] = {std::jthread(caller), std::jthread(caller)};
  }
  EXPECT_EQ(machine_.cards[0].tall_nodes + machine_.cards[1].tall_nodes, 2 * kNodes.count);
}

TEST_F(TallCards, OneThatFailsAFips205TestBuildsNone) {
  machine_.card_count = 2;
  machine_.cards[0].miscounts_from = 0;
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  expect_signs(runtime);
  EXPECT_EQ(build(runtime), right_);
  EXPECT_EQ(machine_.cards[0].tall_nodes, 0U);

  Runtime alone(stand_in_settings("cuda", {{"devices", "0"}}), nullptr);
  start_and_settle(alone);
  EXPECT_CONTAINS(error_of_build(alone), kSelfTestFailed);
}

TEST_F(TallCards, NothingIsKeptOfOneThatIsLostWhileItBuilds) {
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  machine_.tall_pieces_hang = true;
  auto error = std::async(std::launch::async, [&] { return error_of_build(runtime); });
  EXPECT_TRUE(eventually([&] { return machine_.cards[0].tall_nodes != 0; }));
  machine_.cards[0].miscounts_from = 0;
  start_and_settle(runtime);
  machine_.tall_pieces_hang = false;
  EXPECT_CONTAINS(error.get(), kSelfTestFailed);
}

TEST_F(TallCards, OneThatFailsATallTreeSignsNoMore) {
  const std::pair<std::atomic<bool> stand_in::Card::*, const char*> defects[] = {
      {&stand_in::Card::miscounts_tall, tall::kSelfTestFailed},
      {&stand_in::Card::launches_fail, "launch failure"}};
  machine_.card_count = 2;
  for (const auto& [defect, reason] : defects) {
    Runtime runtime(stand_in_settings("cuda"), nullptr);
    start_and_settle(runtime);
    GpuLauncher& gpu = runtime.engine().gpu();
    for (stand_in::Card& card : machine_.cards) card.*defect = true;
    EXPECT_CONTAINS(error_of_build(runtime), reason);
    for (stand_in::Card& card : machine_.cards) card.*defect = false;
    EXPECT_CONTAINS(gpu.describe(), reason);
    EXPECT_FALSE(gpu.ready());
    EXPECT_CONTAINS(run_all(runtime, cases_, Operation::sign)[0].task.reason, reason);
    EXPECT_EQ(machine_.cards[0].jobs + machine_.cards[1].jobs, 0U);
  }
}

TEST_F(TallCards, TheOthersStartAgainWhenOneFails) {
  machine_.card_count = 2;
  machine_.cards[0].miscounts_tall = true;
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  EXPECT_EQ(build(runtime), right_);
  expect_signs(runtime);
  EXPECT_STREQ(runtime.engine().gpu().card_problem(0), tall::kSelfTestFailed);
  EXPECT_EQ(machine_.cards[0].jobs, 0U);
}

TEST_F(TallCards, AShortageLosesNone) {
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  machine_.cards[0].taken = true;
  EXPECT_CONTAINS(error_of_build(runtime), kGpuTaken.text);
  machine_.cards[0].taken = false;
  EXPECT_EQ(build(runtime), right_);
  expect_signs(runtime);
}

}  // namespace
}  // namespace hashgrove::test
