#include "kernels/host/card_cache.h"

#include "cpu/core/contract/fingerprint.h"

namespace hashgrove::gpu {
namespace {

// A signature that arrives while the cache is being filled waits for no more than one such batch.
constexpr size_t kFillBatchDivisor = 4;

std::shared_ptr<void> allocate_layer(size_t bytes) {
  try {
    return allocate_device(bytes);
  } catch (const CudaError&) {
    return nullptr;
  }
}

bool same_trees(const Job& a, const Job& b) {
  const auto* first = reinterpret_cast<const uint8_t*>(&a.input);
  const auto* second = reinterpret_cast<const uint8_t*>(&b.input);
  uint8_t difference = a.replica ^ b.replica;
  for (size_t i = 0; i < offsetof(JobInput, digest); ++i) difference |= first[i] ^ second[i];
  return difference == 0;
}

// Returns the number of trees that the job finds in the cache.
uint32_t attach_job(const Params& params, const CachedKey& key, StagedJob& staged,
                    CacheLease& lease) {
  const Position bottom = bottom_position(params, staged.input.digest);
  uint32_t hits = 0;
  for (uint32_t depth = 0; depth < key.layers.size(); ++depth) {
    CachedLayer& layer = *key.layers[depth];
    const uint32_t hypertree_layer = params.layers - 1 - depth;
    const uint64_t tree = bottom.above(params, hypertree_layer).tree;
    const bool hit = hits == depth && layer.has(tree);
    hits += hit ? 1 : 0;
    staged.cache[depth] = hit ? layer.nodes(tree) : lease.claim(layer, tree);
    if (layer.holds_crowns()) {
      staged.crown = hit ? Crown::stored : Crown::to_store;
      staged.crown_layer = hypertree_layer;
    } else if (hit) {
      staged.built_layers = hypertree_layer;
    }
  }
  return hits;
}

CachedLayer* first_unvisited_layer(const CachedKey& key, uint32_t& depth) {
  for (depth = 0; depth < key.layers.size(); ++depth) {
    CachedLayer& layer = *key.layers[depth];
    if (layer.unfilled() != 0 && layer.fill_cursor < layer.trees()) return &layer;
  }
  return nullptr;
}

}  // namespace

uint32_t* CacheLease::claim(CachedLayer& layer, uint64_t tree) {
  claims_.emplace_back(&layer, tree);
  if (layer.claim(tree)) return layer.nodes(tree);
  claims_.pop_back();
  return nullptr;
}

void CacheLease::settle(bool written) noexcept {
  for (const auto& [layer, tree] : claims_) layer->settle(tree, written);
  claims_.clear();
}

CardCache::CardCache(size_t budget) : index_(budget, allocate_layer, kCrownHeight) {}

void CardCache::attach(Jobs jobs, Slot& slot, CacheLease& lease) {
  const Params& params = *jobs[0]->params;
  if (!index_.enabled() || set_index(params) == kSetCount) return;
  uint64_t hits = 0;
  for (size_t first = 0, last = 1; first < jobs.size(); first = last++) {
    while (last < jobs.size() && same_trees(*jobs[first], *jobs[last])) ++last;
    const KeyFingerprint name = fingerprint(*jobs[first]);
    const std::shared_ptr<const CachedKey> key = index_.use(params, name, last - first);
    if (!key) continue;
    lease.hold(key);
    for (size_t i = first; i < last; ++i) hits += attach_job(params, *key, slot.staged(i), lease);
    if (uint32_t depth = 0; first_unvisited_layer(*key, depth) != nullptr)
      remember(*jobs[first], name);
  }
  index_.count_trees(hits, jobs.size() * params.layers - hits);
}

void CardCache::fill_ahead(Slot& slot, const GpuInfo& device, LaunchShape shape) {
  std::unique_lock lock(mutex_);
  if (hot_keys_.empty()) return;
  const HotKey hot = hot_keys_.front();
  lock.unlock();

  const std::shared_ptr<const CachedKey> key = index_.find(hot.fingerprint);
  uint32_t depth = 0;
  CachedLayer* layer = key ? first_unvisited_layer(*key, depth) : nullptr;
  if (layer == nullptr) {
    forget(hot.fingerprint);
    return;
  }
  const Params& params = *hot.params;
  const size_t full = Slot::batch_limit(device, shape, params, Operation::keygen);
  CacheLease lease;
  size_t count = 0;
  while (count <= full / kFillBatchDivisor) {
    const uint64_t tree = layer->fill_cursor++;
    if (tree >= layer->trees()) break;
    uint32_t* entry = lease.claim(*layer, tree);
    if (entry == nullptr) continue;
    slot.staged(count) = {hot.input, tree, params.layers - 1 - depth, 1, {entry}};
    slot.staged(count++).crown = layer->holds_crowns() ? Crown::to_store : Crown::none;
  }
  if (count == 0) return;
  slot.run(params, Operation::keygen, count);
  lease.settle(true);
}

void CardCache::clear() {
  index_.clear();
  const std::lock_guard lock(mutex_);
  hot_keys_.clear();
  wants_filling_ = false;
}

void CardCache::remember(const Job& job, const KeyFingerprint& fingerprint) {
  const std::lock_guard lock(mutex_);
  for (const HotKey& hot : hot_keys_) {
    if (hot.fingerprint == fingerprint) return;
  }
  if (hot_keys_.size() == TreeCache::kMaxKeys) hot_keys_.pop_front();
  hot_keys_.push_back({{job.input}, job.params, fingerprint});
  wants_filling_ = true;
}

void CardCache::forget(const KeyFingerprint& fingerprint) {
  const std::lock_guard lock(mutex_);
  std::erase_if(hot_keys_, [&](const HotKey& hot) { return hot.fingerprint == fingerprint; });
  wants_filling_ = !hot_keys_.empty();
}

}  // namespace hashgrove::gpu
