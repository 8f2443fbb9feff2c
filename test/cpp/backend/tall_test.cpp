// Tall trees on each back end: published answers, and small shapes against the plain reference.

#include <fnmatch.h>

#include <algorithm>
#include <future>

#include "cpu/stateful/stateful.h"
#include "cpu/tall/stored_tree.h"
#include "provider/signing/library_hasher.h"
#include "test/cpp/support/fips205.h"
#include "test/cpp/support/records.h"
#include "test/cpp/support/tall_support.h"

namespace hashgrove::test {
namespace {

class Tall : public OnEachBackend {
 protected:
  bool on_gpu() const { return GetParam() == "cuda"; }
};

// In SHA-256 calls a key. HG_TEST_TALL_SETS, a shell pattern, chooses other sets: the tallest
// take a GPU a minute each.
bool affordable(const TallSet& set, bool gpu) {
  if (const char* wanted = std::getenv("HG_TEST_TALL_SETS")) {
    return fnmatch(wanted, set.name().c_str(), FNM_EXTMATCH) == 0;
  }
  const double limit = gpu ? 3e9 : quick() ? 1e5 : 1.2e6;
  // The cheapest XMSS keys cost more than that, and each of their kernels has published answers.
  const bool xmss = !quick() && set.scheme == Scheme::xmss && set.height == 10;
  return key_cost(set) <= limit || xmss;
}

TEST_P(Tall, GivesThePublishedKeysAndSignatures) {
  const auto records = read_records(vectors_path("stateful-answers.jsonl"));
  if (records.empty()) GTEST_SKIP() << "no shared vectors";
  Runtime runtime(settings(), nullptr);
  size_t checked = 0;
  for (const auto& record : records) {
    const TallSet set = *find_tall_set(record["set"].get<std::string>());
    if (record["op"] == "verify" || !affordable(set, on_gpu())) continue;
    if (GetParam() == "portable" && set.scheme == Scheme::xmss && record["op"] == "sign") continue;
    SCOPED_TRACE(set.name());
    const Clock::time_point start = Clock::now();
    KeyInMemory key(runtime, set, from_hex(record["seed"]));
    // The tallest take minutes in all, so show how far it has come.
    std::cout << set.name() << ' ' << record["op"] << ": the key took "
              << std::chrono::duration<double>(Clock::now() - start).count() << " s\n"
              << std::flush;
    EXPECT_EQ(key.made.public_key, from_hex(record["pk"]));
    EXPECT_EQ(key.made.place, on_gpu() ? Place::cuda : Place::cpu);
    if (record["op"] == "sign") {
      const Blob message = from_hex(record["message"]);
      EXPECT_EQ(sha256_hex(key.sign(Message::raw(message), record["index"])),
                record["signature_sha256"].get<std::string>());
      EXPECT_EQ(key.repairs, 0U);
    }
    ++checked;
  }
  EXPECT_GT(checked, 0U);
}

TEST_P(Tall, SignsSmallDraftShapesAsTheReferenceDoes) {
  Runtime runtime(settings(), nullptr);
  std::mt19937_64 random(230);
  for (TallSet set : kDraftSets) {
    SCOPED_TRACE(set.name());
    set.height = quick() ? 2 : 3 + random() % 4;
    set.fors_height = 3 + random() % (quick() ? 3 : 8);
    KeyInMemory key(runtime, set, random_bytes(random, set.seed_bytes()));
    fips205::SlhDsa reference = reference_for(set, key.seed);
    EXPECT_EQ(reference.slh_keygen_internal(),
              Blob(key.made.public_key.begin() + set.n, key.made.public_key.end()));
    const Blob message = random_bytes(random, 40);
    const Blob entropy = random_bytes(random, set.n);
    const Blob signature = key.sign(Message::raw(message), 0, entropy.data());
    EXPECT_EQ(signature, reference.slh_sign_internal(message, entropy));
    EXPECT_EQ(key.problem(Message::raw(message), signature), "");
  }
}

// Addresses beyond 16 bits, where a mistake would still give keys that verify.
TEST_P(Tall, MakesTheLastNodesOfRealDraftTreesAsTheReferenceDoes) {
  Runtime runtime(settings(), nullptr);
  std::mt19937_64 random(231);
  for (const TallSet& set : kDraftSets) {
    SCOPED_TRACE(set.name());
    const Blob seed = random_bytes(random, set.seed_bytes());
    const fips205::SlhDsa reference = reference_for(set, seed);
    const uint32_t leaf = (1U << set.height) - 1;
    fips205::ADRS address;
    EXPECT_EQ(build_nodes(runtime, tall::key_tree(set, seed), {2, leaf >> 2, 1}),
              reference.xmss_node(leaf >> 2, 2, address));
    address.setTypeAndClear(fips205::ADRS::FORS_TREE);
    address.setKeyPairAddress(leaf);
    const uint32_t level = quick() ? 6 : tall::kMaxBuiltLevel;
    const uint32_t last = (set.fors_trees << (set.fors_height - level)) - 1;
    EXPECT_EQ(build_nodes(runtime, tall::fors_trees(set, seed, leaf), {level, last, 1}),
              reference.fors_node(last, level, address));
  }
}

TEST_P(Tall, MakesTheSameNodesAsPortableCodeForRangesOfAnySize) {
  Runtime runtime(settings(), nullptr);
  Runtime portable(settings_with({{"backend", "cpu"}, {"isa", "portable"}}), nullptr);
  std::mt19937_64 random(232);
  for (const TallSet& set : tall_sets()) {
    if (set.height < 20 || (set.scheme == Scheme::hss && (set.height != 25 || set.lg_w != 4)))
      continue;
    SCOPED_TRACE(set.name());
    const Blob seed = random_bytes(random, set.seed_bytes());
    tall::Tree tree = tall::key_tree(set, seed);
    const auto level = static_cast<uint32_t>(quick() ? 0 : random() % (on_gpu() ? 8 : 3));
    const auto count = static_cast<uint32_t>(1 + random() % (quick() ? 3 : 19));
    const tall::NodeRange nodes{level, (1U << (set.height - level)) - count, count};
    const Blob expected = build_nodes(portable, tree, nodes);
    for (tree.lane_swap = 0; tree.lane_swap < 2; ++tree.lane_swap)
      EXPECT_EQ(build_nodes(runtime, tree, nodes), expected);
  }
}

// Digests of all zeros and all ones leave no chain, or every chain, to walk.
TEST_P(Tall, WalksChainsInTheLanesAsThePlainCodeDoes) {
  Runtime runtime(settings(), nullptr);
  LibraryHasher plain(runtime.primitives());
  LibraryHasher lanes(runtime.primitives(), runtime.engine().cpu().isa());
  std::mt19937_64 random(233);
  for (const TallSet& set : tall_sets()) {
    if (!set.stateful() || set.height != 20 || (quick() && set.lg_w == 8)) continue;
    SCOPED_TRACE(set.name());
    const Blob seed = random_bytes(random, set.seed_bytes());
    const Blob public_key = tall::encode_public_key(set, seed, Blob(set.n));
    const auto sign = set.scheme == Scheme::hss ? tall::hss_sign : tall::xmss_sign;
    for (const Blob& digest : {Blob(set.n), Blob(set.n, 0xff), random_bytes(random, set.n)}) {
      tall::MessageHashes hashes{};
      std::ranges::copy(digest, hashes[0].digest.begin());
      const auto index = static_cast<uint32_t>(random() % set.max_signatures());
      Blob expected(set.signature_bytes());
      Blob made = expected;
      sign(plain, {set, seed, public_key}, index, hashes, expected);
      sign(lanes, {set, seed, public_key}, index, hashes, made);
      EXPECT_EQ(made, expected);
    }
  }
}

TEST_P(Tall, SignsOnAcrossTheEdgesOfItsKeptPaths) {
  Runtime runtime(settings(), nullptr);
  LibraryHasher plain(runtime.primitives());
  const TallSet set = *find_tall_set("LMS_SHA256_M24_H10/LMOTS_SHA256_N24_W2");
  KeyInMemory key(runtime, set, Blob(set.seed_bytes(), 3));
  for (const uint64_t index : {62, 63, 64, 65, 1023, 0, 63}) {
    const Blob signature = key.sign(Message::raw(key.seed), index);
    const auto feed = [&](tall::Hasher& hasher) { hasher.add(key.seed); };
    EXPECT_EQ(tall::hss_verify(plain, set, key.made.public_key, feed, signature), nullptr);
    EXPECT_EQ(tall::hss_index(set, key.made.public_key, signature), index);
  }
  EXPECT_EQ(key.repairs, 0U);
}

TEST_P(Tall, GivesThePublishedVerdicts) {
  const auto records = read_records(vectors_path("stateful-answers.jsonl"));
  if (records.empty()) GTEST_SKIP() << "no shared vectors";
  Runtime runtime(settings(), nullptr);
  size_t checked = 0;
  for (const auto& record : records) {
    const Blob key = from_hex(record["pk"]);
    const KeySet named =
        set_of_public_key(record["scheme"] == "HSS" ? Scheme::hss : Scheme::xmss, key);
    ASSERT_TRUE(named.set) << named.problem;
    EXPECT_EQ(named.set->name(), record["set"].get<std::string>());
    if (record["op"] != "verify" || (quick() && named.set->lg_w == 8)) continue;
    const Blob message = from_hex(record["message"]);
    const char* problem = tall_signature_problem(runtime, *named.set, key, Message::raw(message),
                                                 from_hex(record["signature"]));
    EXPECT_EQ(problem == nullptr, record["valid"]) << record["set"];
    ++checked;
  }
  EXPECT_GE(checked, 90U);
}

ON_EACH_BACKEND(Tall);

class TallOnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (gpu_problem() != nullptr) GTEST_SKIP() << "no GPU: " << gpu_problem();
  }

  const TallSet tallest_ = *find_tall_set("LMS_SHA256_M32_H25/LMOTS_SHA256_N32_W8");
};

TEST_F(TallOnGpu, TwoQueuesGiveTheCpusKeyAndSignature) {
  Runtime gpu(settings_with({{"backend", "cuda"}, {"devices", "0,0"}}), nullptr);
  Runtime cpu(settings_with({{"backend", "cpu"}}), nullptr);
  const Blob seed(48, 7);
  KeyInMemory on_gpu(gpu, kDraftSets[0], seed);
  KeyInMemory on_cpu(cpu, kDraftSets[0], seed);
  EXPECT_EQ(on_gpu.made.public_key, on_cpu.made.public_key);
  EXPECT_TRUE(on_gpu.made.nodes == on_cpu.made.nodes);
  EXPECT_EQ(on_gpu.sign(Message::raw(seed), 0), on_cpu.sign(Message::raw(seed), 0));
  EXPECT_EQ(counter(gpu, "cuda-sign"), 1U);
}

TEST_F(TallOnGpu, OtherJobsEndBesideALongOneWhichIsThenCancelled) {
  Runtime runtime(settings_with({{"backend", "cuda"}}), nullptr);
  const auto cases = random_cases(runtime, set("SHA2-128f"), 200, 1, 1);
  Runtime* const one[] = {&runtime};
  const auto expected = sign_each(one, cases);
  std::atomic<double> done{0};
  std::atomic<bool> wanted{true};
  auto error = std::async(std::launch::async, [&] {
    return error_of([&] {
      generate_tall_key(runtime, tallest_, Blob(48), [&](double share) {
        done = share;
        return wanted.load();
      });
    });
  });
  EXPECT_TRUE(eventually([&] { return done > 0; }));
  const Clock::time_point start = Clock::now();
  expect_same(sign_each(one, cases), expected);
  std::cout << std::chrono::duration<double, std::milli>(Clock::now() - start).count() / 200
            << " ms a signature\n";
  const KeyInMemory other(runtime, *find_tall_set("XMSS-SHA2_16_256"), Blob(96));
  EXPECT_EQ(other.made.place, Place::cuda);
  wanted = false;
  EXPECT_EQ(error.get(), "cancelled");
  EXPECT_LT(done, 1);
}

// The lowest level in each set's file, in the order of tall_sets(), as version 0.2.0 wrote them.
TEST(StoredTree, KeepsTheReleasedLayoutOfEverySet) {
  constexpr std::string_view kLevels =
      "765544"                 // SP 800-230
      "444444444444"           // XMSS
      "44445654565456545654"   // LMS with SHA-256
      "44446654665466546654"   // SHA-256/192
      "44444444444444444444"   // SHAKE256
      "44444444444444444444";  // SHAKE256/192
  Runtime runtime(settings_with({}), nullptr);
  const std::vector<TallSet> sets = tall_sets();
  ASSERT_EQ(sets.size(), kLevels.size());
  for (size_t i = 0; i < sets.size(); ++i) {
    size_t bytes = 0;
    for (uint32_t level = kLevels[i] - '0'; level < sets[i].height; level += 4)
      bytes += size_t{sets[i].n} << (sets[i].height - level);
    const tall::Tree tree = tall::key_tree(sets[i], Blob(sets[i].seed_bytes()));
    const tall::CpuTree cpu = runtime.engine().tall().on_cpu(tree);
    EXPECT_EQ(tall::StoredTree(cpu).bytes(), bytes) << sets[i].name();
  }
}

}  // namespace
}  // namespace hashgrove::test
