#include "provider/keys/secure_bytes.h"

#include <openssl/crypto.h>
#include <pthread.h>
#include <sys/mman.h>

#include <memory_resource>
#include <mutex>

namespace hashgrove {
namespace {

// OpenSSL's heap belongs to the whole process, so it is not a guest's to set up.
class SecretPages final : std::pmr::memory_resource {
 public:
  // It is never destroyed, since a key may outlive any static object.
  static SecretPages& get() {
    alignas(SecretPages) static std::byte room[sizeof(SecretPages)];
    static auto* const pages = new (room) SecretPages;
    return *pages;
  }

  void* take(size_t size) {
    const std::lock_guard lock(mutex_);
    return pool_.allocate(rounded(size));
  }

  void give_back(void* memory, size_t size) {
    const std::lock_guard lock(mutex_);
    pool_.deallocate(memory, rounded(size));
  }

 private:
  // libstdc++ has a pool of 24-byte blocks, and uses it whatever alignment is asked for.
  static size_t rounded(size_t size) {
    constexpr size_t kAlignment = alignof(std::max_align_t);
    return (size + kAlignment - 1) / kAlignment * kAlignment;
  }

  SecretPages() {
    const auto unlock = [] { get().mutex_.unlock(); };
    if (pthread_atfork([] { get().mutex_.lock(); }, unlock, unlock) != 0) throw std::bad_alloc();
  }

  // The pool's own requests are aligned to their block size, which is at most a page.
  void* do_allocate(size_t size, size_t /*alignment*/) override {
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    madvise(pages, size, MADV_DONTDUMP);
    mlock(pages, size);
    return pages;
  }
  void do_deallocate(void* pages, size_t size, size_t /*alignment*/) override {
    munmap(pages, size);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::mutex mutex_;
  std::pmr::unsynchronized_pool_resource pool_{{.largest_required_pool_block = 1024}, this};
};

}  // namespace

void* allocate_secret(size_t size) {
  if (CRYPTO_secure_malloc_initialized() == 0) return SecretPages::get().take(size);
  void* memory = OPENSSL_secure_malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void free_secret(void* memory, size_t size) noexcept {
  if (CRYPTO_secure_allocated(memory) != 0) return OPENSSL_secure_clear_free(memory, size);
  OPENSSL_cleanse(memory, size);
  SecretPages::get().give_back(memory, size);
}

}  // namespace hashgrove
