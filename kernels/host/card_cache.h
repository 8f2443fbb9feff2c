// The tree cache in one card's memory.
#pragma once

#include <deque>

#include "cpu/core/contract/tree_cache.h"
#include "kernels/host/slot.h"

namespace hashgrove::gpu {

// The trees that a batch is writing into the cache. Nobody reads them until they are published.
class TreeClaims {
 public:
  TreeClaims() = default;
  TreeClaims(TreeClaims&&) = default;
  TreeClaims& operator=(TreeClaims&&) = delete;
  ~TreeClaims() { settle(false); }

  // Null if the tree is present, or another batch is writing it.
  uint32_t* claim(CachedLayer& layer, uint64_t tree);
  void publish() noexcept { settle(true); }

 private:
  void settle(bool written) noexcept;

  std::vector<std::pair<CachedLayer*, uint64_t>> claims_;
};

// Neighbouring jobs of a batch that have one cached key, whose trees this keeps alive.
struct CacheLease {
  KeyFingerprint name;
  std::shared_ptr<const CachedKey> key;
  size_t first, last;
  uint64_t hits = 0;
  TreeClaims claims;
};

class CardCache {
 public:
  CardCache(size_t budget, TreeCache::Allocator allocate)
      : index_(budget, std::move(allocate), {.crown_height = kCrownHeight, .fills_ahead = true}) {}

  TreeCache& index() { return index_; }
  BackendStats stats() const { return index_.stats(); }

  // Points the staged signing jobs at the cached trees, and at room for those they will build.
  std::vector<CacheLease> attach(Jobs jobs, Slot& slot);
  // After the batch has run: publishes the trees of the jobs that reached PK.root, and whose
  // copies agree. False if a cached tree was damaged, and then the batch must run again without the
  // cache.
  bool settle(const BatchKind& kind, Jobs jobs, const Slot& slot, std::span<CacheLease> leases);

  bool wants_filling() const { return wants_filling_; }
  // Builds a short batch of the trees that a key in use will need: twice, if its jobs are
  // checked. False if the copies differ.
  bool fill_ahead(Slot& slot, const GpuInfo& device, LaunchShape shape);

  // Filling needs SK.seed. These wipe the seeds that have been kept too long, or all of them.
  void forget_old_seeds() noexcept;
  void forget_seeds() noexcept;

  void clear() noexcept;

 private:
  struct HotKey {
    Wiped<JobInput> input;
    Params params;
    bool checked;
    KeyFingerprint name;
    Clock::time_point last_signed;
  };

  static bool is_intact(const HotKey& hot);
  void remember(const Job& job, const KeyFingerprint& name);
  template <class Condition>
  void forget_if(const Condition& condition) noexcept;

  TreeCache index_;
  std::mutex mutex_;
  std::deque<HotKey> hot_keys_;
  Clock::time_point last_filled_;
  std::atomic<bool> wants_filling_{false};
};

}  // namespace hashgrove::gpu
