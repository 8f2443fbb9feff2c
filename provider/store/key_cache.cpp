#include "provider/store/key_cache.h"

#include <pthread.h>

#include <mutex>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

using namespace std::chrono_literals;

auto now() { return std::chrono::steady_clock::now(); }

}  // namespace

HeldKey::HeldKey(KeyStorePointer store, KeyStore::Loaded loaded)
    : store_(std::move(store)), loaded_(std::move(loaded)) {
  for (const std::string& name : record().denied) denied_.insert(User::named(name).id);
}

void HeldKey::count_signature() const noexcept {
  unwritten_.fetch_add(1, std::memory_order_relaxed);
  Time due = next_write_.load(std::memory_order_relaxed);
  if (const Time time = now(); time >= due && next_write_.compare_exchange_strong(due, time + 1s))
    write_count(false);
}

// The count only informs, so no signature fails for it. What is not written is tried again.
void HeldKey::write_count(bool wait) const noexcept {
  const uint64_t count = unwritten_.exchange(0);
  try {
    if (count != 0 && !store_->add_signatures(reference().id(), count, wait)) unwritten_ += count;
  } catch (const std::exception&) {
    unwritten_ += count;
  }
}

// The caches of this process, for what must happen at a fork and at its end. OpenSSL 4 does not
// tear providers down. It is never destroyed, since a cache may outlive any static object.
struct KeyCache::Registry {
  std::mutex mutex;
  std::set<KeyCache*> caches;

  static Registry& get() {
    static Registry* const registry = [] {
      auto fresh = std::make_unique<Registry>();
      if (atexit(write_all_counts) != 0 || pthread_atfork(lock, unlock, start_child) != 0)
        throw std::bad_alloc();
      return fresh.release();
    }();
    return *registry;
  }

  static void lock() { get().mutex.lock(); }
  static void unlock() { get().mutex.unlock(); }

  // The parent writes its own counts.
  static void start_child() {
    for (KeyCache* cache : get().caches) {
      for (const auto& [id, entry] : cache->entries_) {
        entry.key->unwritten_ = 0;
        entry.key->next_write_ = HeldKey::Time::min();
      }
    }
    unlock();
  }

  static void write_all_counts() {
    const std::lock_guard guard(get().mutex);
    for (KeyCache* cache : get().caches) {
      for (const auto& [id, entry] : cache->entries_) entry.key->write_count(true);
    }
  }
};

KeyCache::KeyCache(KeyStorePointer store) : store_(std::move(store)) {
  const std::lock_guard lock(Registry::get().mutex);
  Registry::get().caches.insert(this);
}

KeyCache::~KeyCache() {
  const std::lock_guard lock(Registry::get().mutex);
  Registry::get().caches.erase(this);
}

HeldKeyPointer KeyCache::find(const KeyId& id) {
  std::mutex& mutex = Registry::get().mutex;
  const HeldKey::Time asked = now();
  Entry old;  // so that a replaced key ends outside the lock
  {
    const std::lock_guard lock(mutex);
    if (const auto known = entries_.find(id); known != entries_.end()) {
      if (asked < known->second.checked + kKeyLease) return known->second.key;
      old = known->second;
    }
  }
  Entry entry;
  try {
    const bool unchanged = old.key && store_->is_current(old.key->loaded_);
    entry.key = unchanged ? old.key : std::make_shared<HeldKey>(store_, store_->load(id));
  } catch (const Error&) {
    const std::lock_guard lock(mutex);
    entries_.erase(id);
    throw;
  }
  entry.checked = asked;
  HeldKeyPointer key = entry.key;
  const std::lock_guard lock(mutex);
  if (Entry& kept = entries_[id]; !kept.key || kept.checked < asked) std::swap(kept, entry);
  return key;
}

void KeyCache::write_counts() noexcept {
  std::optional<KeyId> last;
  while (true) {
    HeldKeyPointer key;
    {
      const std::lock_guard lock(Registry::get().mutex);
      auto next = last ? entries_.upper_bound(*last) : entries_.begin();
      while (next != entries_.end() && next->second.key->unwritten_ == 0) ++next;
      if (next == entries_.end()) return;
      last = next->first;
      key = next->second.key;
    }
    key->write_count(true);
  }
}

void KeyCache::forget_idle_keys() noexcept {
  std::map<KeyId, Entry> idle;
  const HeldKey::Time limit = now() - 1s;
  const std::lock_guard lock(Registry::get().mutex);
  for (auto next = entries_.begin(); next != entries_.end();) {
    if (const auto each = next++; each->second.checked < limit) idle.insert(entries_.extract(each));
  }
}

}  // namespace hashgrove
