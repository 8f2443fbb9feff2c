// The tree cache in one card's memory.
#pragma once

#include <deque>

#include "cpu/core/contract/tree_cache.h"
#include "kernels/host/slot.h"

namespace hashgrove::gpu {

// The cache entries that one batch reads and writes. They stay valid for as long as this lives.
class CacheLease {
 public:
  CacheLease() = default;
  CacheLease(const CacheLease&) = delete;
  CacheLease& operator=(const CacheLease&) = delete;
  ~CacheLease() { settle(false); }

  void hold(std::shared_ptr<const CachedKey> key) { keys_.push_back(std::move(key)); }
  // Null if the tree is present, or another batch is writing it.
  uint32_t* claim(CachedLayer& layer, uint64_t tree);
  void settle(bool written) noexcept;

 private:
  std::vector<std::shared_ptr<const CachedKey>> keys_;
  std::vector<std::pair<CachedLayer*, uint64_t>> claims_;
};

class CardCache {
 public:
  explicit CardCache(size_t budget);

  // Points the staged signing jobs at the cached trees, and at room for those they will build.
  void attach(Jobs jobs, Slot& slot, CacheLease& lease);

  bool wants_filling() const { return wants_filling_; }
  // Builds a short batch of the trees that a key in use will need.
  void fill_ahead(Slot& slot, const GpuInfo& device, LaunchShape shape);

  void clear();
  BackendStats stats() const { return index_.stats(); }

 private:
  // Filling needs SK.seed, which is kept only until the key's layers are full.
  struct HotKey {
    Wiped<JobInput> input;
    const Params* params;
    KeyFingerprint fingerprint;
  };

  void remember(const Job& job, const KeyFingerprint& fingerprint);
  void forget(const KeyFingerprint& fingerprint);

  TreeCache index_;
  std::mutex mutex_;
  std::deque<HotKey> hot_keys_;
  std::atomic<bool> wants_filling_{false};
};

}  // namespace hashgrove::gpu
