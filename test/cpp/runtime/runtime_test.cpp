// The runtime's small parts: settings, the profile, cache policy, and message hashing.

#include <filesystem>
#include <fstream>

#include "cpu/core/contract/work.h"
#include "cpu/threads/machine.h"
#include "test/cpp/support/support.h"

namespace hashgrove::test {
namespace {

namespace fs = std::filesystem;

class Scratch : public testing::Test {
 protected:
  ~Scratch() override { fs::remove_all(folder_); }

  std::string write(const std::string& name, const std::string& text) const {
    fs::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name) << text;
    return folder_ / name;
  }

  fs::path folder_ = fs::temp_directory_path() / ("hashgrove-test-" + std::to_string(getpid()));
};

TEST(Settings, ErrorsListWhatIsValid) {
  const auto error = [](const char* name, const char* value) {
    return error_of([&] { Settings().set(name, value); });
  };
  EXPECT_CONTAINS(error("backend", "gpu"), "auto, cpu, cuda, service");
  EXPECT_CONTAINS(error("bakend", "cpu"), "backend, isa, threads");
  EXPECT_CONTAINS(error("isa", "sse2"), "avx512");
  EXPECT_CONTAINS(error("tls_sigalgs", "rsa"), "slhdsa_shake_256f");
  EXPECT_CONTAINS(error("masking", "1"), "off, on");
  for (const char* value : {"0", "-1", "2x", "1025", "99999999999999999999", ""}) {
    EXPECT_CONTAINS(error("threads", value), "from 1 to 1024");
  }
  EXPECT_CONTAINS(error("service", std::string(108, '/').c_str()), "107 bytes");
  EXPECT_CONTAINS(error_of([] {
                    settings_with({{"backend", "service"}}).check();
                  }),
                  "needs the socket");
}

TEST(Settings, ReadBackAsTheyAreShown) {
  const Settings settings = settings_with({{"devices", "2, 0"},
                                           {"tls_sigalgs", "SLH-DSA-SHA2-128s:slhdsa_shake_128f"},
                                           {"service_users", "root,12"},
                                           {"fault_check", "ON"}});
  EXPECT_EQ(settings.devices, (std::vector{2, 0}));
  EXPECT_EQ(settings.tls_sigalgs.to_ulong(), 0x81U);
  EXPECT_EQ(settings.service_users, (std::vector<uid_t>{0, 12}));
  EXPECT_EQ(settings_with(settings.describe()).describe(), settings.describe());
}

using Profiles = Scratch;

TEST_F(Profiles, Version1StillOpens) {
  std::stringstream text;
  text << std::ifstream(source_path("test/data/profile-v1.json")).rdbuf();
  for (const std::string& saved : {text.str(), "\xef\xbb\xbf" + text.str() + "\r\n"}) {
    const Profile profile = Profile::parse(saved);
    EXPECT_EQ(profile.shape.batch_work, 512U);
    EXPECT_EQ(profile.crossover[1][static_cast<size_t>(Operation::verify)], 256U);
  }
}

TEST_F(Profiles, DamagedOrForeignOnesAreIgnored) {
  const GpuInfo gpu{0, "Card", 9, 0, 100, 0};
  Profile tuned = Profile::defaults({&gpu, 1}, 4);
  tuned.shape.batch_work = 64;
  const std::string good = tuned.to_text();
  const auto load = [&](const std::string& text, unsigned threads) {
    Profile profile = Profile::defaults({&gpu, 1}, threads);
    const std::string verdict = load_profile(write("profile.json", text), profile);
    EXPECT_EQ(profile.shape.batch_work == 64, verdict.ends_with("is in force")) << verdict;
    return verdict;
  };
  const auto edited = [&](const std::string& from, const std::string& to) {
    return std::string(good).replace(good.find(from), from.size(), to);
  };
  EXPECT_CONTAINS(load(good, 4), "is in force");
  EXPECT_CONTAINS(load(good, 8), "another machine");
  EXPECT_CONTAINS(load(good.substr(0, good.size() / 2), 4), "not JSON");
  EXPECT_CONTAINS(load(edited("\"version\": 1", "\"version\": 2"), 4), "version 2");
  EXPECT_CONTAINS(load(edited("\"verify_spread\": 4", "\"verify_spread\": 0"), 4), "verify_spread");
  EXPECT_CONTAINS(load(std::string(60000, '['), 4), "too deeply");
  EXPECT_CONTAINS(load(good + std::string(70000, ' '), 4), "64 KiB");
}

using Machine = Scratch;

TEST_F(Machine, AnAncestorGroupsQuotaLimitsTheThreads) {
  write("proc/self/cgroup", "0::/outer/inner\n");
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  cpu_set_t affinity;
  sched_getaffinity(0, sizeof affinity, &affinity);
  EXPECT_EQ(cpu::allowed_cpus(folder_), static_cast<unsigned>(CPU_COUNT(&affinity)));
  write("sys/fs/cgroup/outer/cpu.max", "50000 100000\n");
  EXPECT_EQ(cpu::allowed_cpus(folder_), 1U);
}

TEST(CachePolicy, SharesTheBudgetAmongKeys) {
  const Params& params = set("SHA2-128f");
  TreeCache cache(size_t{10} << 20, [](size_t) { return std::make_shared<int>(); },
                  {.fills_ahead = true});
  const auto layers = [&](uint64_t key, uint64_t uses) {
    return cache.use(params, {key, key}, uses)->layers.size();
  };
  EXPECT_EQ(layers(1, 1000), 6U);
  EXPECT_EQ(layers(2, 1000), 5U);
  for (uint64_t key = 3; key <= 8; ++key) EXPECT_EQ(layers(key, 1000), 5U);
  EXPECT_EQ(layers(1, 1), 5U);
  EXPECT_LE(cache.stats().cache_bytes, size_t{10} << 20);
  EXPECT_EQ(layers(2, 100'000), 6U) << "idle keys give up their share";
}

TEST(CachePolicy, GivesRoomLaterWhereOnlySignaturesFillIt) {
  const auto layers = [](const char* name, uint64_t uses, bool fills_ahead) {
    TreeCache cache(16 << 20, [](size_t) { return std::make_shared<int>(); },
                    {.fills_ahead = fills_ahead});
    return cache.use(set(name), {1, 1}, uses)->layers.size();
  };
  EXPECT_EQ(layers("SHA2-128f", 512, true), 6U);
  EXPECT_EQ(layers("SHA2-128f", 512, false), 4U);
  EXPECT_EQ(layers("SHA2-128f", 11'263, false), 5U);
  EXPECT_EQ(layers("SHA2-128f", 11'264, false), 6U);
  EXPECT_EQ(layers("SHA2-128s", 8, true), 2U);
  EXPECT_EQ(layers("SHA2-128s", 2, false), 1U);
  EXPECT_EQ(layers("SHA2-128s", 56, false), 2U);
}

TEST(CachePolicy, KeepsCrownsOfALastLayerThatDoesNotFitWhole) {
  const auto lowest_heights = [](const char* name, size_t mib, uint32_t crown_height) {
    TreeCache cache(mib << 20, [](size_t) { return std::make_shared<int>(); },
                    {.crown_height = crown_height});
    const auto key = cache.use(set(name), {1, 1}, uint64_t{1} << 40);
    EXPECT_LE(cache.stats().cache_bytes, mib << 20);
    std::vector<int> heights;
    for (const auto& layer : key->layers)
      heights.push_back(static_cast<int>(layer->shape().lowest_height));
    return heights;
  };
  EXPECT_EQ(lowest_heights("SHA2-128s", 1024, 0), (std::vector{0, 0}));
  EXPECT_EQ(lowest_heights("SHA2-128s", 1024, 5), (std::vector{0, 0, 5}));
  EXPECT_EQ(lowest_heights("SHA2-128s", 64, 5), (std::vector{0, 0}));
  EXPECT_EQ(lowest_heights("SHA2-128s", 8192, 5), (std::vector{0, 0, 0}));
  EXPECT_EQ(lowest_heights("SHA2-128f", 1, 5), (std::vector{0, 0, 0, 0}));
}

TEST(CachePolicy, SurvivesFailedAllocations) {
  TreeCache cache(1 << 20, [](size_t) { return nullptr; });
  EXPECT_TRUE(cache.use(set("SHA2-128f"), {1, 1}, 10)->layers.empty());
}

TEST(HashCounts, MatchTheStandardsShapes) {
  const HashCount count = hash_count(set("SHA2-192s"), Operation::sign);
  EXPECT_EQ(count.chain, 3'481'600);
  EXPECT_EQ(count.tree, 317'932);
  EXPECT_EQ(set("SHA2-128s").signature_bytes(), 7856U);
  EXPECT_EQ(set("SHAKE-256f").signature_bytes(), 49856U);
}

TEST(Messages, OneThatChangesBetweenItsReadingsIsRefused) {
  for (const char* name : {"SHA2-128f", "SHAKE-128f"}) {
    Runtime runtime(settings_with({}), nullptr);
    const Blob key = generate(runtime, set(name), Blob(48));
    Blob body(1000);
    uint8_t drift = 0;
    Message message = Message::pure({}, {});
    message.read_from(Message::Source::changeable, [&](const Message::Sink& sink) {
      body.back() += drift;
      sink(body);
    });
    EXPECT_TRUE(sign(runtime, set(name), key, message) ==
                sign(runtime, set(name), key, Message::pure({}, body)));
    drift = 1;
    EXPECT_CONTAINS(error_of([&] { sign(runtime, set(name), key, message); }), "message changed");
  }
}

}  // namespace
}  // namespace hashgrove::test
