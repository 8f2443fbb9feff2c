// Which trees of which keys are cached, for the CPU and the GPU alike. The top layers of a key's
// hypertree repeat in all its signatures, and their nodes are public. A one-time key signs each
// cached root but the top one, so a reader must hash the path that it takes up to that root.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "cpu/core/contract/job.h"
#include "cpu/core/hash/secret.h"
#include "cpu/core/spec/address.h"

namespace hashgrove {

// Names the trees of one secret key. It is a hash, so that the cache outlives no secret and
// nobody without SK.seed can plant a tree.
using KeyFingerprint = std::array<uint64_t, 4>;

// Room for every tree of one layer, from `lowest_height` up. A tree has one writer, and never
// changes once present.
class CachedLayer {
 public:
  struct Shape {
    uint64_t trees;
    uint32_t lowest_height;

    // Includes the byte of state for each tree.
    size_t bytes(const Params& params) const {
      return trees * (size_t{params.nodes_from(lowest_height)} * params.n + 1);
    }
  };

  CachedLayer(std::shared_ptr<void> memory, const Params& params, Shape shape)
      : memory_(std::move(memory)),
        tree_words_(size_t{params.nodes_from(shape.lowest_height)} * params.words()),
        shape_(shape),
        states_(static_cast<uint8_t*>(std::calloc(shape.trees, 1)), &std::free) {
    if (!states_) throw std::bad_alloc();
  }

  uint32_t* nodes(uint64_t tree) const {
    return static_cast<uint32_t*>(memory_.get()) + tree * tree_words_;
  }
  bool has(uint64_t tree) const { return state(tree).load(std::memory_order_acquire) == kPresent; }
  // The winner writes the nodes and then calls settle().
  bool claim(uint64_t tree) {
    uint8_t expected = kAbsent;
    return state(tree).compare_exchange_strong(expected, kClaimed);
  }
  void settle(uint64_t tree, bool written) {
    state(tree).store(written ? kPresent : kAbsent, std::memory_order_release);
    if (written) ++present_;
  }
  Shape shape() const { return shape_; }
  bool holds_crowns() const { return shape_.lowest_height != 0; }
  uint64_t trees() const { return shape_.trees; }
  uint64_t unfilled() const { return trees() - present_; }

  std::atomic<uint64_t> fill_cursor{0};  // how far filling ahead of need has come

 private:
  static constexpr uint8_t kAbsent = 0, kClaimed = 1, kPresent = 2;
  std::atomic_ref<uint8_t> state(uint64_t tree) const {
    return std::atomic_ref<uint8_t>(states_.get()[tree]);
  }

  std::shared_ptr<void> memory_;
  size_t tree_words_;
  Shape shape_;
  std::unique_ptr<uint8_t, decltype(&std::free)> states_;
  std::atomic<uint64_t> present_{0};
};

// A key's layers from the top down. A holder keeps them alive, whatever the cache drops.
struct CachedKey {
  std::vector<std::shared_ptr<CachedLayer>> layers;

  CachedLayer* layer(const Params& params, uint32_t hypertree_layer) const {
    const uint32_t depth = params.layers - 1 - hypertree_layer;
    return depth < layers.size() ? layers[depth].get() : nullptr;
  }
};

struct CacheTraits {
  // If set, a key's last layer may keep only its trees' crowns: the nodes from this height up.
  uint32_t crown_height = 0;
  bool fills_ahead = false;  // the owner builds missing trees while it is idle
};

class TreeCache {
 public:
  // Returns null when there is no memory.
  using Allocator = std::function<std::shared_ptr<void>(size_t bytes)>;
  static constexpr size_t kMaxKeys = 64;

  TreeCache(size_t budget, Allocator allocate, CacheTraits traits = {})
      : budget_(budget), allocate_(std::move(allocate)), traits_(traits) {}

  bool enabled() const { return budget_ != 0; }

  // Counts `signatures` uses of a key. Null until the key has been used twice.
  std::shared_ptr<const CachedKey> use(const Params& params, const KeyFingerprint& fingerprint,
                                       uint64_t signatures = 1) {
    const std::lock_guard lock(mutex_);
    clock_ += signatures;
    std::erase_if(entries_, [&](const Entry& entry) {
      return entry.fingerprint != fingerprint && clock_ - entry.last_use > kIdleSignatures;
    });
    auto entry = std::find_if(entries_.begin(), entries_.end(),
                              [&](const Entry& e) { return e.fingerprint == fingerprint; });
    if (entry == entries_.end()) {
      uint64_t& seen = seen_once_[fingerprint[0] % seen_once_.size()];
      const bool repeated = std::exchange(seen, fingerprint[1]) == fingerprint[1] || signatures > 1;
      if (!repeated || !make_room_for_key()) return nullptr;
      entries_.push_back({fingerprint, params, std::make_shared<CachedKey>()});
      entry = entries_.end() - 1;
    }
    entry->uses += signatures;
    entry->last_use = clock_;
    grow(*entry);
    return entry->trees;
  }

  // Like use(), but it counts nothing and admits nothing.
  std::shared_ptr<const CachedKey> find(const KeyFingerprint& fingerprint) const {
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : entries_) {
      if (entry.fingerprint == fingerprint) return entry.trees;
    }
    return nullptr;
  }

  // After one of the key's trees has failed its check. Others may be reading any of them, so all
  // go.
  void drop_damaged(const KeyFingerprint& fingerprint) {
    ++faults_;
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [&](const Entry& entry) { return entry.fingerprint == fingerprint; });
  }

  // For trees that were built ahead of need, and whose two computations differ.
  void count_fault() { ++faults_; }

  void clear() {
    const std::lock_guard lock(mutex_);
    entries_.clear();
  }

  void count_trees(uint64_t hits, uint64_t misses) {
    hits_ += hits;
    misses_ += misses;
  }

  BackendStats stats() const {
    const std::lock_guard lock(mutex_);
    BackendStats stats{.cache_hits = hits_, .cache_misses = misses_, .cache_bytes = used()};
    stats.cache_faults = faults_;
    for (const Entry& entry : entries_) {
      for (const auto& layer : entry.trees->layers) stats.cache_unfilled += layer->unfilled();
    }
    return stats;
  }

 private:
  // A key that took no part in this many signatures gives up its share.
  static constexpr uint64_t kIdleSignatures = 1 << 16;
  // With every place taken, a new key displaces one that has been idle for this long.
  static constexpr uint64_t kDisplaceAfter = 16 * kMaxKeys;
  static constexpr uint64_t kTreesPerUse = 64;
  static constexpr uint64_t kMostUsesBeforeRetry = 4096;

  struct Entry {
    KeyFingerprint fingerprint;
    Params params;
    std::shared_ptr<const CachedKey> trees;
    size_t bytes = 0;
    uint64_t uses = 0;
    uint64_t last_use = 0;
    uint64_t retry_at = 0;  // in uses, after an allocation failed
  };

  size_t used() const {
    size_t total = 0;
    for (const Entry& entry : entries_) total += entry.bytes;
    return total;
  }

  bool make_room_for_key() {
    if (entries_.size() < kMaxKeys) return true;
    const auto oldest =
        std::min_element(entries_.begin(), entries_.end(),
                         [](const Entry& a, const Entry& b) { return a.last_use < b.last_use; });
    if (clock_ - oldest->last_use < kDisplaceAfter) return false;
    entries_.erase(oldest);
    return true;
  }

  // A key may take any free room, but takes room from others only up to an equal share.
  bool make_room_for_layer(const Entry& entry, size_t bytes) {
    while (used() + bytes > budget_) {
      if (entry.bytes + bytes > budget_ / entries_.size()) return false;
      drop_deepest_layer_of_largest();
    }
    return true;
  }

  // A layer gets room once the key has made one signature for kTreesPerUse of its trees. Where only
  // signatures fill it, each would touch a new page and seldom hit, so it waits until its hits
  // would have saved that share of a signature.
  bool has_earned(const Entry& entry, uint64_t trees) const {
    return trees * (traits_.fills_ahead ? 1 : entry.params.layers) <= entry.uses * kTreesPerUse;
  }

  void grow(Entry& entry) {
    const Params& params = entry.params;
    const size_t deepest = std::min(params.layers - 1, kMaxCachedLayers);
    for (size_t depth = entry.trees->layers.size(); depth < deepest; ++depth) {
      CachedLayer::Shape shape{uint64_t{1} << (depth * params.tree_height), 0};
      if (!has_earned(entry, shape.trees) || entry.uses < entry.retry_at) return;
      if (depth != 0 && entry.trees->layers.back()->holds_crowns()) return;
      if (!make_room_for_layer(entry, shape.bytes(params))) {
        shape.lowest_height = traits_.crown_height;
        if (shape.lowest_height >= params.tree_height ||
            !make_room_for_layer(entry, shape.bytes(params)))
          return;
      }
      std::shared_ptr<void> memory = allocate_(shape.bytes(params));
      if (!memory) {
        entry.retry_at = entry.uses + std::min(entry.uses, kMostUsesBeforeRetry);
        return;
      }
      auto grown = std::make_shared<CachedKey>(*entry.trees);
      grown->layers.push_back(std::make_shared<CachedLayer>(std::move(memory), params, shape));
      entry.trees = std::move(grown);
      entry.bytes += shape.bytes(params);
    }
  }

  void drop_deepest_layer_of_largest() {
    Entry& largest =
        *std::max_element(entries_.begin(), entries_.end(),
                          [](const Entry& a, const Entry& b) { return a.bytes < b.bytes; });
    auto shrunk = std::make_shared<CachedKey>(*largest.trees);
    largest.bytes -= shrunk->layers.back()->shape().bytes(largest.params);
    shrunk->layers.pop_back();
    largest.trees = std::move(shrunk);
  }

  const size_t budget_;
  const Allocator allocate_;
  const CacheTraits traits_;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::array<uint64_t, 256> seen_once_{};
  uint64_t clock_ = 0;
  std::atomic<uint64_t> hits_{0};
  std::atomic<uint64_t> misses_{0};
  std::atomic<uint64_t> faults_{0};
};

}  // namespace hashgrove
