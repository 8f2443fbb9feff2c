// What follows a mismatch on the CPU: another try, and in the end a unit that is taken out. This is
// linked with the test hooks.

#include "cpu/core/contract/fault_injection.h"
#include "cpu/core/contract/latch.h"
#include "cpu/tall/cpu_trees.h"
#include "provider/base/events.h"
#include "test/cpp/support/tall_support.h"

namespace hashgrove::test {
namespace {

constexpr int64_t kForGood = INT32_MAX;

// Flips a bit at that passage of the site and at `repeats` more, for as long as it lives.
class Flips {
 public:
  Flips(FaultSite site, int64_t passage, uint64_t bit, int64_t repeats = 0) {
    fault_plan.bit = bit;
    fault_plan.countdown = passage;
    fault_plan.repeats = repeats;
    fault_plan.site = site;
  }
  Flips(const Flips&) = delete;
  Flips& operator=(const Flips&) = delete;
  ~Flips() {
    fault_plan.site = FaultSite::none;
    fault_plan.repeats = 0;
    EXPECT_GT(fault_plan.injected, before_) << "no bit was flipped";
  }

 private:
  const uint64_t before_ = fault_plan.injected;
};

// One thread, so that the passages come in one order.
Settings one_thread(NamedValues more = {}) {
  more.emplace_back("threads", "1");
  return settings_with(more);
}

// A key and its signature, which each test makes again under faults.
struct Signing {
  Signing(const char* name, const NamedValues& more = {})
      : runtime(one_thread(more), nullptr), params(set(name)) {}

  Blob again() { return sign(runtime, params, key, Message::raw(seed)); }
  uint64_t faults() { return counter(runtime, "faults"); }

  Runtime runtime;
  const Params& params;
  const Blob seed = Blob(params.seed_bytes(), 7);
  const Blob key = generate(runtime, params, seed);
  const Blob signature = again();
};

void expect_mended(Signing& signing, FaultSite site, int64_t passage, uint64_t bit) {
  SCOPED_TRACE(testing::Message() << signing.params.name << ", site " << static_cast<int>(site)
                                  << ", passage " << passage << ", bit " << bit);
  const uint64_t before = signing.faults();
  const Flips flips(site, passage, bit);
  EXPECT_EQ(signing.again(), signing.signature);
  EXPECT_EQ(signing.faults(), before + 1);
}

TEST(Retry, MendsAFlipInAnyPartOfTheBody) {
  for (const auto& [name, masking, cache] : {std::tuple("SHA2-128f", "off", "0"),
                                             {"SHA2-192f", "off", "16"},
                                             {"SHAKE-128f", "on", "16"}}) {
    Signing signing(name, {{"masking", masking}, {"cache_mib", cache}});
    const Params& params = signing.params;
    const uint32_t top = params.layers - 1;
    for (const uint32_t node :
         {0U, 1U, params.wots_position(0) - 1, params.wots_position(0), params.path_position(0) - 1,
          params.path_position(1), params.wots_position(top), params.body_nodes() - 1})
      expect_mended(signing, FaultSite::body, 0, uint64_t{8} * params.n * node + node % 128);
  }
}

TEST(Retry, MendsAFlipInTheKeyTheIndicesOrARoot) {
  for (const char* cache : {"0", "16"}) {
    Signing signing("SHA2-192f", {{"cache_mib", cache}});
    for (const size_t offset :
         {offsetof(KeyState, seed), offsetof(KeyState, wide_seed), offsetof(KeyState, secret)}) {
      for (int warm = 0; warm < 2; ++warm) signing.again();
      expect_mended(signing, FaultSite::key, 0, 8 * offset + 3);
    }
    for (const uint64_t bit : {0, 9, 31}) {
      expect_mended(signing, FaultSite::position, 0, bit);
      expect_mended(signing, FaultSite::root, 0, bit);
    }
  }
}

TEST(Retry, MendsAFlipInATallHypertree) {
  Signing signing("SHA2-128s");
  expect_mended(signing, FaultSite::wots, 5, 77);
  expect_mended(signing, FaultSite::body, 0, uint64_t{128} * signing.params.wots_position(2));
}

TEST(Retry, MendsAFlipInEitherHashOfTheMessage) {
  for (const auto& [name, masking] :
       {std::pair("SHA2-128f", "off"), {"SHA2-256f", "off"}, {"SHAKE-128f", "on"}}) {
    Signing signing(name, {{"masking", masking}});
    for (int passage = 0; passage < 4; ++passage)
      expect_mended(signing, FaultSite::message, passage, 5);
  }
}

TEST(Retry, MendsAFlipInEitherComputationOfAKey) {
  Signing signing("SHA2-128f");
  for (int passage = 0; passage < 2; ++passage) {
    const Flips flips(FaultSite::wots, passage, 0);
    EXPECT_EQ(generate(signing.runtime, signing.params, signing.seed), signing.key);
  }
  EXPECT_EQ(signing.faults(), 2U);
}

TEST(Retry, MendsAFlipInTheSelfTest) {
  Signing expected("SHA2-128f");
  for (const FaultSite site : {FaultSite::body, FaultSite::message}) {
    Runtime runtime(one_thread(), nullptr);
    const Flips flips(site, 0, 0);
    EXPECT_EQ(sign(runtime, expected.params, expected.key, Message::raw(expected.seed)),
              expected.signature);
    EXPECT_EQ(counter(runtime, "faults"), 1U);
  }
}

TEST(Retry, KeepsTheCheckAtAFallBack) {
  Signing signing("SHA2-128f", {{"backend", "auto"}, {"service", built_path("no-such-socket")}});
  expect_mended(signing, FaultSite::body, 0, 0);
  EXPECT_EQ(counter(signing.runtime, "fallbacks"), 2U);
}

TEST(TwinDigest, GivesOneHashOrNone) {
  Runtime runtime(settings_with({{"threads", "2"}}), nullptr);
  for (const auto& [id, size] :
       {std::pair(HashId::sha256, 0), {HashId::sha512, 1000}, {HashId::shake128, 300'000}}) {
    const Blob message(size, 3);
    const auto hash = [&, id = id](bool twice) {
      Digest started(runtime.primitives(), twice);
      Blob out(64);
      Digest(started.start(id).add(message)).add(message).finish(out);
      return out;
    };
    EXPECT_EQ(hash(true), hash(false));
    const Flips flips(FaultSite::message, 0, 255);
    EXPECT_CONTAINS(error_of([&] { hash(true); }), "differ: in the message's hash");
  }
  EXPECT_EQ(counter(runtime, "faults"), 3U);
}

TEST(Retry, AWrongKeyIsNoFault) {
  Signing signing("SHA2-128f");
  for (const size_t part : {0, 2, 3}) {
    Blob key = signing.key;
    key[part * signing.params.n] ^= 1;
    EXPECT_CONTAINS(error_of([&] { sign(signing.runtime, signing.params, key, Message::raw({})); }),
                    reason_text(Reason::key_mismatch));
  }
  EXPECT_EQ(signing.faults(), 0U);
}

TEST(Retry, ALongMessageIsReadMoreOftenOnlyAfterAMismatch) {
  Signing signing("SHA2-128f");
  Blob body(200'000, 1);
  const Blob expected = sign(signing.runtime, signing.params, signing.key, Message::raw(body));
  int readings = 0;
  int changes_at = 0;
  Message message = Message::raw({});
  message.read_from(Message::Source::changeable, [&](const Message::Sink& sink) {
    if (++readings == changes_at) body.push_back(1);
    sink(body);
  });
  const auto sign_it = [&] {
    readings = 0;
    return sign(signing.runtime, signing.params, signing.key, message);
  };
  EXPECT_EQ(sign_it(), expected);
  EXPECT_EQ(readings, 2);
  for (int passage = 0; passage < 6; ++passage) {
    const Flips flips(FaultSite::message, passage, 0);
    EXPECT_EQ(sign_it(), expected);
    EXPECT_EQ(readings, 3);
  }
  changes_at = 2;
  EXPECT_CONTAINS(error_of(sign_it), reason_text(Reason::message_changed));
  EXPECT_EQ(signing.faults(), 6U);
  const Flips flips(FaultSite::message, 0, 0);
  EXPECT_CONTAINS(error_of(sign_it), "it cannot be read again");
}

TEST(Retry, ACallerMayAskForTheCheck) {
  Signing signing("SHA2-128f", {{"fault_check", "off"}});
  for (const FaultSite site : {FaultSite::message, FaultSite::body}) {
    const Flips flips(site, 0, 0);
    Blob signature(signing.signature.size());
    Task task;
    task.checked = true;
    signing.runtime.preparer().sign(task, signing.params, signing.key.data(), nullptr,
                                    Message::raw(signing.seed), signature.data());
    signing.runtime.engine().run(task);
    EXPECT_EQ(signature, signing.signature);
  }
  EXPECT_EQ(signing.faults(), 2U);
}

// The back end alone, which tries nothing again.
class CheckedJob : public testing::Test {
 protected:
  Status run(bool checked) {
    job_.body.assign(job_.task.params->body_bytes(), 0xff);
    job_.task.body = job_.body.data();
    job_.task.checked = checked;
    return run_and_wait(job_.task, [&](Jobs jobs) { backend_.run(jobs); });
  }
  uint64_t hits() const { return backend_.stats().cache_hits; }

  Runtime reference_{one_thread(), nullptr};
  Case job_ =
      run_all(reference_, random_cases(reference_, set("SHA2-128f"), 1, 1, 1), Operation::sign)[0];
  const Blob expected_ = job_.body;
  cpu::CpuBackend backend_{{.isa = *cpu::find_isa("auto"), .cache_bytes = 1 << 20}};
};

TEST_F(CheckedJob, AMismatchReleasesNothingAndCachesNothing) {
  ASSERT_EQ(run(true), Status::ok);
  for (const FaultSite site : {FaultSite::fors, FaultSite::body}) {
    const Flips flips(site, 0, 0);
    EXPECT_EQ(run(true), Status::fault_detected);
    EXPECT_EQ(job_.body, Blob(expected_.size()));
  }
  EXPECT_EQ(run(true), Status::ok);
  EXPECT_EQ(hits(), 0U);
  EXPECT_EQ(run(true), Status::ok);
  EXPECT_GT(hits(), 0U);
  EXPECT_EQ(job_.body, expected_);
}

TEST_F(CheckedJob, TakesNoTreeFromAnUncheckedOne) {
  for (int round = 0; round < 4; ++round) ASSERT_EQ(run(false), Status::ok);
  const uint64_t before = hits();
  EXPECT_GT(before, 0U);
  EXPECT_EQ(run(true), Status::ok);
  EXPECT_EQ(hits(), before);
}

// A lane that is wrong each time would fool two computations that both used it for one hash.
TEST(BrokenLane, IsSeenAndItsUnitTakenOut) {
  static cpu::HashUnit sound;
  static uint32_t broken_lane;
  static bool broken;
  cpu::Isa isa = *cpu::find_isa("auto");
  sound = *isa.sha256.bulk;
  // One hash of the bottom tree goes wrong, in whichever computation runs it in that lane.
  cpu::HashUnit unit = sound;
  unit.many[0] = [](const cpu::LaneInput& input, const cpu::Row* in, uint32_t nodes, cpu::Row* out,
                    uint32_t lanes) {
    sound.many[0](input, in, nodes, out, lanes);
    if (broken && input.address.layer.lane[broken_lane] == 0) out[0].lane[broken_lane] ^= 1;
  };
  isa.sha256.bulk = &unit;
  Runtime reference(one_thread(), nullptr);
  Case job =
      run_all(reference, random_cases(reference, set("SHA2-128f"), 1, 1, 2), Operation::sign)[0];
  const Blob expected = job.body;
  job.task.body = job.body.data();
  job.task.checked = true;
  int lanes_that_matter = 0;
  for (broken_lane = 0; broken_lane < cpu::kLanes; ++broken_lane) {
    cpu::CpuBackend backend({isa});
    const auto run = [&] { return run_and_wait(job.task, [&](Jobs jobs) { backend.run(jobs); }); };
    broken = false;
    ASSERT_EQ(run(), Status::ok);
    broken = true;
    uint32_t mismatches = 0;
    while (run() == Status::fault_detected) ++mismatches;
    EXPECT_EQ(job.task.status, Status::ok);
    EXPECT_EQ(job.body, expected) << "lane " << broken_lane;
    EXPECT_EQ(mismatches, backend.isa().sha256.bulk == &unit ? 0 : cpu::UnitHealth::kStrikes);
    lanes_that_matter += mismatches != 0 ? 1 : 0;
  }
  EXPECT_GE(lanes_that_matter, 8);
}

TEST(Retry, EndsWithTheCpuOutOfService) {
  static std::string log;
  send_events_to([](int, const char* line) {
    log += line;
    return 1;
  });
  Signing signing("SHA2-128f");
  {
    const Flips flips(FaultSite::body, 0, 0, 2);
    EXPECT_EQ(signing.again(), signing.signature);
    EXPECT_EQ(signing.runtime.engine().cpu().isa().sha256.bulk, &cpu::kPortableUnits.sha256);
    EXPECT_CONTAINS(log, "keeps failing, and is taken out: the portable code takes over");
  }
  {
    const Flips flips(FaultSite::body, 0, 0, kForGood);
    EXPECT_CONTAINS(error_of([&] { signing.again(); }), "keep differing, and it is out of service");
  }
  EXPECT_EQ(signing.faults(), 6U);
  EXPECT_CONTAINS(error_of([&] { signing.again(); }), "out of service");
  send_events_to(nullptr);
}

class TallRetry : public testing::TestWithParam<const char*> {
 protected:
  static TallSet small_set() {
    TallSet set = *find_tall_set(GetParam());
    if (set.scheme != Scheme::xmss) set.height = 5;
    if (!set.stateful()) set.fors_height = 6;
    return set;
  }
  uint64_t faults() { return counter(runtime_, "faults"); }
  Blob again() { return key_.sign(Message::raw(key_.seed), 3); }

  Runtime runtime_{one_thread(), nullptr};
  const TallSet set_ = small_set();
  KeyInMemory key_{runtime_, set_, Blob(set_.seed_bytes(), 9)};
};

TEST_P(TallRetry, MendsAKeyWhicheverPassHasTheFlip) {
  const uint64_t before = fault_plan.injected;
  for (int passage = 0; passage < 2; ++passage) {
    const Flips flips(FaultSite::tree, passage, 3);
    const MadeTallKey made = generate_tall_key(runtime_, set_, key_.seed);
    EXPECT_EQ(made.public_key, key_.made.public_key);
    EXPECT_EQ(made.nodes, key_.made.nodes);
  }
  EXPECT_EQ(faults(), fault_plan.injected - before);
}

TEST_P(TallRetry, MendsASignature) {
  const Blob expected = again();
  std::vector sites = {FaultSite::message, FaultSite::wots};
  if (!set_.stateful()) sites.insert(sites.end(), {FaultSite::body, FaultSite::fors});
  for (const FaultSite site : sites) {
    const Flips flips(site, 0, 100);
    EXPECT_EQ(again(), expected) << static_cast<int>(site);
  }
  EXPECT_GE(faults(), sites.size() - 1);  // a FORS node on the path itself is not used
  EXPECT_EQ(key_.repairs, 0U);
}

TEST_P(TallRetry, MendsARepair) {
  const Blob expected = again();
  const Blob nodes = std::exchange(key_.made.nodes, {});
  Runtime without_paths(one_thread(), nullptr);
  without_paths.engine().tall().on_cpu(tall::key_tree(set_, key_.seed));
  key_.runtime = &without_paths;
  const Flips flips(FaultSite::tree, 0, 3);
  EXPECT_EQ(again(), expected);
  EXPECT_EQ(key_.made.nodes, nodes);
  EXPECT_EQ(counter(without_paths, "faults"), 1U);
}

TEST_P(TallRetry, MendsAPathThatWasDamagedInTheCache) {
  const Blob expected = again();
  for (uint32_t first = 0; first < 32; first += 16) {
    for (uint8_t& byte : runtime_.paths().entry(key_.made.public_key, first)->paths) byte ^= 1;
  }
  EXPECT_EQ(again(), expected);
  EXPECT_EQ(faults(), 1U);
  EXPECT_EQ(key_.repairs, 0U);
}

TEST_P(TallRetry, GivesUpOnALastingFault) {
  const Flips flips(FaultSite::wots, 0, 0, kForGood);
  EXPECT_CONTAINS(error_of([&] { again(); }), "the signature does not verify");
  EXPECT_EQ(faults(), 3U);
}

TEST_P(TallRetry, NeverSignsAPipeThatHasRunDry) {
  Blob pipe = key_.seed;
  Message message = Message::raw({});
  message.read_from(Message::Source::changeable,
                    [&](const Message::Sink& sink) { sink(std::exchange(pipe, {})); });
  again();
  const Flips flips(FaultSite::message, 0, 0);
  EXPECT_CONTAINS(error_of([&] { key_.sign(message, 3); }), "it cannot be read again");
}

TEST_P(TallRetry, ACallerMayAskForTheCheck) {
  const Blob expected = again();
  Runtime unchecked(one_thread({{"fault_check", "off"}}), nullptr);
  const StoredNodes none{[](uint64_t, std::span<uint8_t>) { return false; }, nullptr};
  Blob signature(expected.size());
  for (const bool checked : {false, true}) {
    key_.runtime = &unchecked;
    again();  // or the flip would hit the self-test
    const Flips flips(FaultSite::message, 0, 0);
    sign_tall(unchecked, {set_, key_.seed, key_.made.public_key}, none, Message::raw(key_.seed),
              {3, nullptr, nullptr, checked}, signature);
    EXPECT_EQ(signature == expected, checked);
  }
}

INSTANTIATE_TEST_SUITE_P(Faults, TallRetry,
                         testing::Values("LMS_SHA256_M32_H5/LMOTS_SHA256_N32_W4",
                                         "XMSS-SHA2_10_192", "SLH-DSA-SHA2-128-24"));

}  // namespace
}  // namespace hashgrove::test
