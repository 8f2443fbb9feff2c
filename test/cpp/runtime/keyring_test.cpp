// Held keys within one process and its children: the signers' checks, leases, counts and indices.

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <thread>

#include "provider/store/folder_store.h"
#include "test/cpp/support/support.h"

namespace hashgrove::test {
namespace {

constexpr const char* kFast = "SLH-DSA-SHA2-128f";
constexpr const char* kHeldLms = "LMS_SHA256_M24_H10/LMOTS_SHA256_N24_W1";
const User kUser{70000, "70000"};

uint32_t lms_index(Bytes signature) { return signature[6] << 8 | signature[7]; }

class HeldKeys : public testing::Test {
 protected:
  HeldKeys() {
    folder_ = testing::TempDir() + "hashgrove-keys-XXXXXX";
    EXPECT_NE(mkdtemp(folder_.data()), nullptr);
    runtime_.emplace(settings(), nullptr);
  }
  ~HeldKeys() override {
    runtime_.reset();
    for (const char* suffix : {"", ".witness"}) std::filesystem::remove_all(folder_ + suffix);
  }

  Settings settings() const {
    return settings_with({{"backend", "cpu"}, {"threads", "1"}, {"keys", folder_}});
  }
  Keyring& keyring() { return runtime_->keyring(); }
  FolderStore store() const { return FolderStore(settings()); }
  uint64_t counted() const { return store().describe(store().ids().at(0)).signatures.value(); }

  // Its runtime's threads have ended, so that this process may fork under any sanitizer.
  KeyReference make(const char* name) {
    return *Runtime(settings(), nullptr).keyring().make({KeyKind::named(name), true}).reference();
  }

  Blob sign(const KeyReference& key, const Request& request) {
    Blob signature(key.signature_bytes());
    Workspace workspace(*runtime_);
    keyring().signer(Key::of_reference(key))->sign(workspace, request, signature);
    return signature;
  }

  std::string folder_;
  std::optional<Runtime> runtime_;
};

Blob encoding_of(const Message& message) {
  Blob encoded;
  message.feed([&](Bytes bytes) { encoded.insert(encoded.end(), bytes.begin(), bytes.end()); });
  return encoded;
}

Request forwarded(Bytes encoded) { return {.form = Request::Form::forwarded, .content = encoded}; }

TEST_F(HeldKeys, SignOnlyTheFormOfTheirAlgorithm) {
  const KeyReference pure = make(kFast);
  const KeyReference prehash = make("SLH-DSA-SHA2-128f-WITH-SHA256");
  const Blob context(255, 7), digest(32, 9);
  const Blob as_pure = encoding_of(Message::pure(context, digest));
  const Blob as_prehash = encoding_of(Message::prehashed(prehash.algorithm(), context, digest));
  for (const auto& [key, encoded] : {std::pair(pure, as_pure), std::pair(prehash, as_prehash)}) {
    const Message message = Message::raw(encoded);
    EXPECT_TRUE(
        verify(*runtime_, set(kFast), key.public_key(), message, sign(key, forwarded(encoded))));
  }

  Blob longer = as_prehash, other_hash = as_prehash;
  longer.push_back(0);
  other_hash[other_hash.size() - 33] ^= 2;
  const Blob shorter(as_prehash.begin(), as_prehash.end() - 1);
  for (const Blob& bad : {Blob(), Blob{0}, Blob{0, 2, 1}, Blob{2, 0, 1}, as_prehash})
    EXPECT_CONTAINS(error_of([&] { sign(pure, forwarded(bad)); }), "only a pure encoding");
  for (const Blob& bad : {Blob(), Blob{1, 0}, as_pure, longer, shorter, other_hash})
    EXPECT_CONTAINS(error_of([&] { sign(prehash, forwarded(bad)); }), "only a pre-hash");
}

TEST_F(HeldKeys, RefuseAMessageThatChangesBetweenItsReadings) {
  const KeyReference key = make(kFast);
  uint8_t reading = 0;
  const Request message{.reader =
                            [&](const Message::Sink& sink) {
                              sink({&++reading, 1});
                            },
                        .source = Message::Source::changeable};
  EXPECT_CONTAINS(error_of([&] { sign(key, message); }), "changed while");
  EXPECT_EQ(counted(), 0U);
}

TEST_F(HeldKeys, NoSignatureLeavesOfAKeyThatWasDeniedOrDeletedOnTheWay) {
  for (const char* name : {kFast, kHeldLms}) {
    for (const bool deletes : {false, true}) {
      const KeyReference key = make(name);
      bool changed = false;
      const Request request{.reader = [&](const Message::Sink&) {
        if (std::exchange(changed, true)) return;
        deletes ? store().remove(key.id())
                : store().set_right(key.id(), {User::with_id(geteuid())}, KeyStore::Right::none);
      }};
      Blob signature(key.signature_bytes(), 1);
      Workspace workspace(*runtime_);
      const SignerPointer signer = keyring().signer(Key::of_reference(key));
      EXPECT_CONTAINS(error_of([&] { signer->sign(workspace, request, signature); }),
                      deletes ? "has no key" : "does not allow");
      EXPECT_EQ(signature, Blob(signature.size()));
    }
  }
}

TEST_F(HeldKeys, ASignatureMayTakeItsMessagesPlace) {
  for (const char* name : {kFast, kHeldLms, "XMSS-SHA2_10_256"}) {
    const Key key = Key::of_reference(make(name));
    const Blob message(key.signature_bytes(), 7);
    Blob buffer = message;
    Workspace workspace(*runtime_);
    keyring().signer(key)->sign(workspace, {.content = buffer}, buffer);
    Task task;
    if (Keyring::begin_verifying(workspace, key, {.content = message}, buffer, task))
      runtime_->engine().run(task);
    EXPECT_EQ(task.status, Status::ok) << name;
  }
}

TEST_F(HeldKeys, ChangesAreInForceAsSoonAsTheyReturn) {
  const KeyId id = make(kFast).id();
  const auto outcome = [&] { return error_of([&] { keyring().signer_for(kUser, id); }); };
  std::atomic<bool> done{false};
  std::thread renewer([&] {
    for (; !done; std::this_thread::sleep_for(std::chrono::microseconds(100))) outcome();
  });
  for (int round = 0; round < 10; ++round) {
    EXPECT_CONTAINS(outcome(), "does not allow user 70000");
    store().set_right(id, {kUser}, KeyStore::Right::all);
    EXPECT_EQ(outcome(), "no error");
    store().set_right(id, {kUser}, KeyStore::Right::none);
  }
  store().remove(id);
  EXPECT_CONTAINS(outcome(), "does not have this key");
  done = true;
  renewer.join();
}

TEST_F(HeldKeys, CountsSurviveThreadsForksAndChangesOfTheKey) {
  const KeyId id = make(kFast).id();
  const auto count = [&](int signatures) {
    for (int i = 0; i < signatures; ++i) keyring().keys().find(id)->count_signature();
  };
  std::thread other(count, 20000);
  count(10000);
  store().set_right(id, {kUser}, KeyStore::Right::all);
  other.join();
  count(10000);
  const pid_t child = fork();
  if (child == 0) {
    count(5);
    keyring().keys().write_counts();
    _exit(0);
  }
  waitpid(child, nullptr, 0);
  runtime_.reset();
  EXPECT_EQ(counted(), 40005U);
}

TEST_F(HeldKeys, ThreadsTakeEachIndexOnce) {
  const KeyReference key = make(kHeldLms);
  std::vector<uint32_t> indices(quick() ? 16 : 128);
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (size_t first = 0; first < 8; ++first) {
    threads.emplace_back([&, first] {
      for (size_t i = first; i < indices.size(); i += 8) indices[i] = lms_index(sign(key, {}));
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::ranges::sort(indices);
  for (uint32_t i = 0; i < indices.size(); ++i) EXPECT_EQ(indices[i], i);
}

// Each signer is a forked child of a process that has the key in its cache. Most are killed after a
// random part of the time that their round takes, and so while they wait, count or sign.
TEST_F(HeldKeys, ForkedByThousandsRacingAndKilledSignersTakeNoIndexTwice) {
  constexpr size_t kRacers = 8;
  size_t killed = 0, released = 0;
  std::mt19937_64 random(1);
  for (int keys = quick() ? 1 : 4; keys > 0; --keys) {
    const KeyReference key = make(kHeldLms);
    keyring().keys().find(key.id());
    std::set<uint32_t> seen;
    int ends[2];
    ASSERT_EQ(pipe2(ends, O_NONBLOCK), 0);
    const Descriptor reader(ends[0]), writer(ends[1]);
    Clock::duration round_time{};
    for (size_t round = 0; round < (quick() ? 6 : 1000 / kRacers); ++round) {
      const Clock::time_point start = Clock::now();
      pid_t children[kRacers];
      for (pid_t& child : children) {
        const Blob message = random_bytes(random, 16);
        ASSERT_GE(child = fork(), 0);
        if (child != 0) continue;
        error_of([&] {
          const uint32_t index = lms_index(sign(key, {.content = message}));
          _exit(write(writer.get(), &index, sizeof index) == sizeof index ? 0 : 1);
        });
        _exit(1);
      }
      const bool kills = round % 16 != 0;
      for (const pid_t child : children) {
        if (!kills) break;
        std::this_thread::sleep_for(round_time * static_cast<int>(random() % 100) /
                                    (100 * kRacers));
        kill(child, SIGKILL);
      }
      for (const pid_t child : children) {
        int status = 0;
        waitpid(child, &status, 0);
        killed += WIFSIGNALED(status) ? 1 : 0;
        EXPECT_TRUE(status == 0 || (kills && WTERMSIG(status) == SIGKILL)) << status;
      }
      if (!kills) round_time = Clock::now() - start;
      for (uint32_t index = 0; read(reader.get(), &index, sizeof index) > 0; ++released)
        ASSERT_TRUE(seen.insert(index).second) << "index " << index << " signed twice";
    }
    EXPECT_GT(counted(), *seen.rbegin());
    store().remove(key.id());
  }
  std::cout << released << " signatures were released, and " << killed << " signers killed\n";
  EXPECT_GE(released, kRacers);
  EXPECT_TRUE(quick() || killed > 0);
}

// The count needs no real tree, which would take a minute to build.
TEST_F(HeldKeys, ADraftKeyStopsAtItsLimitAlsoWhenMadeAgain) {
  const KeyRecord key = KeyRecord::of({Algorithm::of(kDraftSets[0]), Blob(32, 1)}, Blob(48, 2));
  store().add(key, {"new"});
  EXPECT_EQ(store().take_indices(key, {})[0], 0U);
  store().adopt(key.reference.id(), {.skip = (1 << 24) - 2, .force = true});
  EXPECT_EQ(store().take_indices(key, {})[0], (1U << 24) - 1);
  store().remove(key.reference.id());
  store().add(key, {"new"});
  EXPECT_CONTAINS(error_of([&] { sign(key.reference, {}); }), "makes 16777216 signatures");
}

}  // namespace
}  // namespace hashgrove::test
