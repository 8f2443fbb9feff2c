// Verification from hashgrove_buffer_new()'s memory.

#include <sys/wait.h>

#include "provider/api/hashgrove.h"
#include "test/cpp/support/stand_in.h"

namespace hashgrove::test {
namespace {

class Buffers : public OnStandIn {
 protected:
  void open(std::vector<const char*> settings) {
    settings.push_back(nullptr);
    hashgrove_engine* opened = nullptr;
    ASSERT_EQ(hashgrove_open(settings.data(), &opened), HASHGROVE_OK) << hashgrove_last_error();
    engine_.reset(opened);
  }

  void TearDown() override {
    engine_.reset();
    OnStandIn::TearDown();
  }

  uint8_t* allocate(size_t size) {
    uint8_t* buffer = nullptr;
    EXPECT_EQ(hashgrove_buffer_new(engine_.get(), size, &buffer), HASHGROVE_OK);
    return buffer;
  }

  uint64_t verified_in_place() {
    uint64_t count = 0;
    EXPECT_EQ(hashgrove_counter(engine_.get(), "verified-in-place", &count), HASHGROVE_OK);
    return count;
  }

  // `count` signatures at every alignment, the last against the buffer's end, and one from outside.
  void expect_each_result(const Params& params, size_t count, size_t gap = 1) {
    const size_t size = params.signature_bytes();
    const size_t length = (count * (size + gap) / 4096 + 1) * 4096;
    uint8_t* buffer = allocate(length);
    std::vector<uint8_t*> places(count, buffer + length - size);
    for (size_t i = 0; i + 1 < count; ++i) places[i] = buffer + i * (size + gap);
    expect_results_at(params, places);
    EXPECT_EQ(hashgrove_buffer_free(engine_.get(), buffer), HASHGROVE_OK);
  }

  // The second round rewrites the signatures, so that a stale copy would show.
  void expect_results_at(const Params& params, std::span<uint8_t*> places) {
    const auto id = static_cast<hashgrove_set>(set_index(params));
    const size_t size = params.signature_bytes();
    const size_t count = places.size();
    Blob key(params.private_key_bytes());
    Blob sound(size);
    hashgrove_keygen_item keygen{nullptr, key.data(), HASHGROVE_OK};
    hashgrove_sign_item signing{key.data(), nullptr, 0, nullptr, 0, sound.data(), HASHGROVE_OK};
    ASSERT_EQ(hashgrove_keygen(engine_.get(), id, &keygen, 1), HASHGROVE_OK);
    ASSERT_EQ(hashgrove_sign(engine_.get(), id, 0, &signing, 1), HASHGROVE_OK);

    std::vector items(count + 1, hashgrove_verify_item{&key[key.size() / 2], nullptr, 0, nullptr, 0,
                                                       sound.data(), size, HASHGROVE_OK});
    std::mt19937_64 random(1);
    for (size_t round = 0; round < 2; ++round) {
      for (size_t i = 0; i < count; ++i) {
        uint8_t* place = places[i];
        std::ranges::copy(sound, place);
        const size_t damaged[] = {params.n, size - 1, random() % size};
        if (i % 2 == round) place[damaged[i % 3]] ^= 1;
        items[i].signature = place;
      }
      hashgrove_verify(engine_.get(), id, 0, items.data(), items.size());
      for (size_t i = 0; i <= count; ++i) {
        ASSERT_EQ(items[i].result,
                  i < count && i % 2 == round ? HASHGROVE_BAD_SIGNATURE : HASHGROVE_OK)
            << params.name << ", item " << i << ": " << hashgrove_last_error();
      }
    }
  }

  // Full buffers, in the order of their addresses, with a few signatures out of turn.
  void expect_results_across_buffers() {
    constexpr size_t kBuffers = 4, kEach = 64;
    const Params& params = set("SHA2-128f");
    std::vector<uint8_t*> places(kBuffers * kEach);
    for (size_t i = 0; i < places.size(); ++i) {
      places[i] = i % kEach == 0 ? allocate(kEach * params.signature_bytes())
                                 : places[i - 1] + params.signature_bytes();
    }
    std::ranges::sort(places);
    std::swap(places[10], places[100]);
    std::rotate(&places[0], &places[5], &places[200]);
    expect_results_at(params, places);
  }

  Owned<hashgrove_engine, hashgrove_close> engine_;
};

TEST_F(Buffers, AreOrdinaryMemoryWithoutAGpu) {
  open({"backend", "cpu"});
  expect_each_result(set("SHA2-128f"), 9);
  EXPECT_EQ(verified_in_place(), 0U);
}

TEST_F(Buffers, OnlyWhatLiesInAPinnedOneIsReadInPlace) {
  for (const auto& [can_pin, in_place] : {std::pair(true, 18U), std::pair(false, 0U)}) {
    machine_.can_pin = can_pin;
    open({"backend", "cuda", "cuda_module", module().c_str()});
    expect_each_result(set("SHA2-128f"), 9);
    EXPECT_EQ(verified_in_place(), in_place);
  }
  const uint8_t bytes[8] = {};
  const Bytes middle[] = {Bytes(bytes).subspan(2, 4)};
  EXPECT_TRUE(lies_within(middle, middle[0]));
  EXPECT_FALSE(lies_within(middle, Bytes(bytes).subspan(1, 4)));
  EXPECT_FALSE(lies_within(middle, Bytes(bytes).subspan(3, 4)));
}

TEST_F(Buffers, NeighboursAndStragglersShareABatch) {
  open({"backend", "cuda", "cuda_module", module().c_str()});
  expect_results_across_buffers();
  EXPECT_EQ(verified_in_place(), 512U);
}

TEST_F(Buffers, TheGpuFindsEachInvalidSignatureAtEveryAlignment) {
  if (gpu_problem() != nullptr) GTEST_SKIP() << "no GPU: " << gpu_problem();
  const size_t count = quick() ? 9 : 1031;
  for (const char* devices : {"0", "0,0"}) {
    open({"backend", "cuda", "devices", devices});
    for (const Params& params : kSets) {
      for (const size_t gap : {1, 129}) expect_each_result(params, count, gap);
    }
    EXPECT_EQ(verified_in_place(), 4 * count * kSetCount);
    expect_results_across_buffers();
  }
  // Closing the engine frees one that is still pinned.
  allocate(1);
  expect_each_result(set("SHA2-128f"), 1);
}

TEST_F(Buffers, NameTheirLimits) {
  open({"backend", "cpu"});
  uint8_t other = 0;
  uint8_t* buffer = &other;
  for (const size_t size : {size_t{0}, (size_t{16} << 30) + 1, SIZE_MAX}) {
    EXPECT_EQ(hashgrove_buffer_new(engine_.get(), size, &buffer), HASHGROVE_INVALID_ARGUMENT);
    EXPECT_CONTAINS(hashgrove_last_error(), "16 GiB");
    EXPECT_EQ(buffer, nullptr);
  }
  for (int i = 0; i < 64; ++i) EXPECT_EQ(*allocate(1), 0);
  EXPECT_EQ(hashgrove_buffer_new(engine_.get(), 1, &buffer), HASHGROVE_INVALID_ARGUMENT);
  EXPECT_CONTAINS(hashgrove_last_error(), "64 buffers");
  EXPECT_EQ(hashgrove_buffer_free(engine_.get(), &other), HASHGROVE_INVALID_ARGUMENT);
  EXPECT_EQ(hashgrove_buffer_free(engine_.get(), nullptr), HASHGROVE_OK);
}

TEST_F(Buffers, AForkedChildMakesItsOwn) {
  open({"backend", "cpu"});
  uint8_t* parents = allocate(1);
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_EQ(hashgrove_buffer_free(engine_.get(), parents), HASHGROVE_INVALID_ARGUMENT);
    expect_each_result(set("SHA2-128f"), 2);
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(hashgrove_buffer_free(engine_.get(), parents), HASHGROVE_OK);
}

}  // namespace
}  // namespace hashgrove::test
