// Failed allocations, failed thread creation, and what is left in memory. This program replaces the
// allocator and pthread_create, for the provider too.

#include <dlfcn.h>
#include <malloc.h>
#include <openssl/decoder.h>
#include <openssl/encoder.h>
#include <openssl/pem.h>

#include <fstream>

#include "test/cpp/support/evp_support.h"

namespace {

std::atomic<long> allocations_until_failure{-1};
std::atomic<long> live_allocations{0};
std::atomic<bool> threads_refused{false};

void* allocate(size_t size, size_t alignment) {
  if (allocations_until_failure >= 0 && allocations_until_failure.fetch_sub(1) == 0)
    throw std::bad_alloc();
  void* memory = memalign(alignment, size + 1);
  if (memory == nullptr) throw std::bad_alloc();
  ++live_allocations;
  return memory;
}

std::atomic<long> libcrypto_allocations_until_failure{-1};

bool libcrypto_may_allocate() {
  return libcrypto_allocations_until_failure < 0 ||
         libcrypto_allocations_until_failure.fetch_sub(1) != 0;
}

// libcrypto takes these only before its first allocation.
const bool kLibcryptoReplaced =
    CRYPTO_set_mem_functions(
        [](size_t size, const char*, int) {
          return libcrypto_may_allocate() ? std::malloc(size) : nullptr;
        },
        [](void* old, size_t size, const char*, int) {
          return libcrypto_may_allocate() ? std::realloc(old, size) : nullptr;
        },
        [](void* memory, const char*, int) { std::free(memory); }) == 1;

void release(void* memory) {
  if (memory != nullptr) --live_allocations;
  std::free(memory);
}

}  // namespace

void* operator new(size_t size) { return allocate(size, 16); }
void* operator new(size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { release(memory); }

extern "C" [[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                             const pthread_attr_t* attributes,
                                                             void* (*body)(void*),
                                                             void* argument) noexcept {
  static auto* const kReal =
      reinterpret_cast<decltype(pthread_create)*>(dlsym(RTLD_NEXT, "pthread_create"));
  return threads_refused ? EAGAIN : kReal(thread, attributes, body, argument);
}

namespace hashgrove::test {
namespace {

// The module that is shipped has its own operator new.
void use_our_allocator() { Library::module_path() = built_path("test/dynamic-provider.so"); }

// The provider lists its algorithms on first use, in many allocations that are all alike.
void list_algorithms(const Library& library) {
  EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(library.get(), kFast, nullptr));
  EVP_SIGNATURE_free(EVP_SIGNATURE_fetch(library.get(), kFast, nullptr));
  OSSL_ENCODER_free(OSSL_ENCODER_fetch(library.get(), kFast, nullptr));
  OSSL_DECODER_free(OSSL_DECODER_fetch(library.get(), kFast, nullptr));
}

// Signs three times, so that the cache fills. It allocates nothing of its own through `new`.
bool exercise(const Library& library, const std::string& algorithm, Blob& signature) {
  const PKey key = library.generate(algorithm);
  const DigestContext context(EVP_MD_CTX_new());
  size_t size = signature.size();
  for (int round = 0; round < 3; ++round) {
    if (!key ||
        EVP_DigestSignInit_ex(context.get(), nullptr, nullptr, library.get(), nullptr, key.get(),
                              nullptr) <= 0 ||
        EVP_DigestSign(context.get(), signature.data(), &size, nullptr, 0) <= 0) {
      return false;
    }
  }
  const Owned<BIO, BIO_free> pem(BIO_new(BIO_s_mem()));
  return library.verify(key, {}, signature) == 1 &&
         PEM_write_bio_PrivateKey_ex(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr,
                                     library.get(), nullptr) == 1 &&
         PKey(PEM_read_bio_PrivateKey_ex(pem.get(), nullptr, nullptr, nullptr, library.get(),
                                         nullptr));
}

TEST(Scarcity, EveryAllocationMayFail) {
  use_our_allocator();
  setenv("HASHGROVE_THREADS", "2", 1);
  setenv("HASHGROVE_FAULT_CHECK", "on", 1);
  const std::string algorithm = kFast;
  Blob signature(set(kFast).signature_bytes());
  ASSERT_TRUE(exercise(Library(), algorithm, signature));
  int failures = 0;
  for (const bool while_loading : {true, false}) {
    bool reached = true;
    for (long index = 0; reached; index += while_loading ? 7 + index / 8 : 1) {
      const long live = live_allocations;
      {
        allocations_until_failure = while_loading ? index : -1;
        const Library library;
        list_algorithms(library);
        if (!while_loading) allocations_until_failure = index;
        const bool worked =
            while_loading ? library.loaded() : exercise(library, algorithm, signature);
        reached = allocations_until_failure.exchange(-1) < 0;
        failures += worked ? 0 : 1;
        ASSERT_TRUE(worked || reached);
        ASSERT_TRUE(!library.loaded() || exercise(library, algorithm, signature))
            << "it did not recover";
        ERR_clear_error();
      }
      ASSERT_EQ(live_allocations, live) << "a leak after failure " << index;
    }
  }
  EXPECT_GT(failures, 50);
  unsetenv("HASHGROVE_FAULT_CHECK");
}

void fail_each_of_libcryptos_allocations(const std::string& algorithm) {
  const Library library;
  const Blob message(10, 1);
  // Once through first, so that the failures fall in the operations and not in OpenSSL's set-up.
  ASSERT_FALSE(library.sign(library.generate(algorithm), message).empty());
  int failures = 0;
  bool reached = true;
  for (long index = 0; reached; ++index) {
    libcrypto_allocations_until_failure = index;
    const PKey key = library.generate(algorithm);
    const Blob signature = library.sign(key, message);
    const bool worked = !signature.empty() && library.verify(key, message, signature) == 1;
    reached = libcrypto_allocations_until_failure.exchange(-1) < 0;
    failures += worked ? 0 : 1;
    ASSERT_TRUE(worked || reached) << openssl_errors();
    ASSERT_TRUE(signature.empty() || library.verify(key, message, signature) == 1)
        << "a wrong signature after failure " << index;
    ERR_clear_error();
  }
  EXPECT_GT(failures, 15) << algorithm;
}

TEST(Scarcity, EachOfLibcryptosAllocationsMayFail) {
  ASSERT_TRUE(kLibcryptoReplaced);
  use_our_allocator();
  setenv("HASHGROVE_THREADS", "2", 1);
  ASSERT_TRUE(Library().generate(kFast));
  const long live = live_allocations;
  fail_each_of_libcryptos_allocations(kFast);
  fail_each_of_libcryptos_allocations("SLH-DSA-SHAKE-128f-WITH-SHAKE128");
  EXPECT_EQ(live_allocations, live);
}

TEST(Scarcity, SignsWhenNoThreadCanStart) {
  setenv("HASHGROVE_THREADS", "4", 1);
  setenv("HASHGROVE_SERVICE", "/nonexistent/socket", 1);
  Blob signature(set(kFast).signature_bytes());
  threads_refused = true;
  EXPECT_TRUE(exercise(Library(), kFast, signature)) << openssl_errors();
  threads_refused = false;
  unsetenv("HASHGROVE_SERVICE");
}

// Searches all writable memory, freed blocks and old stack frames included. The needle is kept
// inverted, so that the search does not find itself.
size_t occurrences(const Blob& inverted) {
  size_t found = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-p ") == std::string::npos) continue;
    size_t dash = 0;
    const auto* begin = std::bit_cast<const uint8_t*>(std::stoul(line, &dash, 16));
    const auto* end = std::bit_cast<const uint8_t*>(std::stoul(line.substr(dash + 1), nullptr, 16));
    const auto matches = [](uint8_t byte, uint8_t needle) { return (byte ^ needle) == 0xff; };
    for (; (begin = std::search(begin, end, inverted.begin(), inverted.end(), matches)) != end;
         ++begin) {
      ++found;
    }
  }
  return found;
}

TEST(Secrets, NoCopyOutlivesItsKey) {
  setenv("HASHGROVE_THREADS", "2", 1);
  for (const char* algorithm : {kFast, "SLH-DSA-SHAKE-192f"}) {
    const Library library;
    // A system library's first calls go through the dynamic linker, which saves all registers.
    library.sign(library.generate(algorithm), {});
    occurrences(key_part(library.generate(algorithm), "priv"));
    const size_t n = set(algorithm).n;
    std::vector<Blob> needles;
    {
      PKey key = library.generate(algorithm);
      for (int round = 0; round < 3; ++round) ASSERT_FALSE(library.sign(key, {}).empty());
      Blob secret = key_part(key, "priv");
      for (uint8_t& byte : secret) byte = ~byte;
      Blob swapped(secret.data(), secret.data() + n);
      for (size_t i = 0; i < n; i += 4) std::reverse(&swapped[i], &swapped[i] + 4);
      // The allocator writes over the start of a freed block, so each needle is a field's end.
      for (const uint8_t* field : {secret.data(), secret.data() + n, swapped.data()})
        needles.emplace_back(field + n - 12, field + n);
      EXPECT_GT(occurrences(needles[0]), 0U) << "the search must find a live key";
    }
    for (size_t i = 0; i < needles.size(); ++i)
      EXPECT_EQ(occurrences(needles[i]), 0U) << algorithm << ", field " << i;
  }
}

}  // namespace
}  // namespace hashgrove::test
