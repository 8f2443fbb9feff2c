#include "kernels/host/card_cache.h"

#include "cpu/core/contract/fingerprint.h"

namespace hashgrove::gpu {
namespace {

using namespace std::chrono_literals;

// A signature that arrives while the cache is being filled waits for no more than one such batch.
constexpr size_t kFillBatchDivisor = 4;
// How long a seed outlives its key's last signature: on a card too busy to fill, and on any card.
constexpr auto kSeedLifeWhileBusy = 2s;
constexpr auto kSeedLife = 30s;

bool same_trees(const Job& a, const Job& b) {
  const auto* first = reinterpret_cast<const uint8_t*>(&a.input);
  const auto* second = reinterpret_cast<const uint8_t*>(&b.input);
  uint8_t difference = 0;
  for (size_t i = 0; i < offsetof(JobInput, digest); ++i) difference |= first[i] ^ second[i];
  return difference == 0;
}

void attach_job(const Params& params, CacheLease& lease, StagedJob& staged) {
  const Position bottom = bottom_position(params, staged.input.digest);
  uint32_t hits = 0;
  for (uint32_t depth = 0; depth < lease.key->layers.size(); ++depth) {
    CachedLayer& layer = *lease.key->layers[depth];
    const uint32_t hypertree_layer = params.layers - 1 - depth;
    const uint64_t tree = bottom.above(params, hypertree_layer).tree;
    const bool hit = hits == depth && layer.has(tree);
    hits += hit ? 1 : 0;
    staged.cache[depth] = hit ? layer.nodes(tree) : lease.claims.claim(layer, tree);
    if (layer.holds_crowns()) {
      staged.crown = hit ? Crown::stored : Crown::to_store;
      staged.crown_layer = hypertree_layer;
    } else if (hit) {
      staged.built_layers = hypertree_layer;
    }
  }
  lease.hits += hits;
}

CachedLayer* first_unvisited_layer(const CachedKey& key, uint32_t& depth) {
  for (depth = 0; depth < key.layers.size(); ++depth) {
    CachedLayer& layer = *key.layers[depth];
    if (layer.unfilled() != 0 && layer.fill_cursor < layer.trees()) return &layer;
  }
  return nullptr;
}

}  // namespace

uint32_t* TreeClaims::claim(CachedLayer& layer, uint64_t tree) {
  claims_.emplace_back(&layer, tree);
  if (layer.claim(tree)) return layer.nodes(tree);
  claims_.pop_back();
  return nullptr;
}

void TreeClaims::settle(bool written) noexcept {
  for (const auto& [layer, tree] : claims_) layer->settle(tree, written);
  claims_.clear();
}

template <class Condition>
void CardCache::forget_if(const Condition& condition) noexcept {
  const std::lock_guard lock(mutex_);
  std::erase_if(hot_keys_, condition);
  wants_filling_ = !hot_keys_.empty();
}

std::vector<CacheLease> CardCache::attach(Jobs jobs, Slot& slot) {
  std::vector<CacheLease> leases;
  if (!index_.enabled()) return leases;
  const Params& params = *jobs[0]->params;
  for (size_t first = 0, last = 1; first < jobs.size(); first = last++) {
    while (last < jobs.size() && same_trees(*jobs[first], *jobs[last])) ++last;
    const KeyFingerprint name = fingerprint(*jobs[first]);
    std::shared_ptr<const CachedKey> key = index_.use(params, name, last - first);
    if (!key) continue;
    leases.push_back({name, std::move(key), first, last});
    for (size_t i = first; i < last; ++i) attach_job(params, leases.back(), slot.staged(i));
  }
  return leases;
}

bool CardCache::settle(const BatchKind& kind, Jobs jobs, const Slot& slot,
                       std::span<CacheLease> leases) {
  const Params& params = kind.params;
  bool sound = true;
  uint64_t hits = 0;
  for (CacheLease& lease : leases) {
    const Job& job = *jobs[lease.first];
    bool all_agree = true;
    bool all_reached = true;  // of those that agree
    for (size_t i = lease.first; i < lease.last; ++i) {
      if (kind.checked && slot.roots_differ(i, params)) {
        all_agree = false;
      } else if (!slot.reached(i, params, job.input.pk_root)) {
        all_reached = false;
      }
    }
    if (all_agree && all_reached) {
      lease.claims.publish();
      hits += lease.hits;
      if (uint32_t depth = 0; first_unvisited_layer(*lease.key, depth) != nullptr)
        remember(job, lease.name);
    } else if (!all_reached && lease.hits != 0) {
      // The top tree had the right root when it was published, so the key is not to blame.
      index_.drop_damaged(lease.name);
      sound = false;
    }
  }
  if (!sound) hits = 0;
  if (index_.enabled()) index_.count_trees(hits, jobs.size() * params.layers - hits);
  return sound;
}

bool CardCache::fill_ahead(Slot& slot, const GpuInfo& device, LaunchShape shape) {
  std::unique_lock lock(mutex_);
  if (hot_keys_.empty()) return true;
  const HotKey hot = hot_keys_.front();
  last_filled_ = Clock::now();
  lock.unlock();

  const std::shared_ptr<const CachedKey> key = index_.find(hot.name);
  uint32_t depth = 0;
  CachedLayer* layer = key ? first_unvisited_layer(*key, depth) : nullptr;
  const auto forget = [&] {
    forget_if([&](const HotKey& other) { return other.name == hot.name; });
  };
  if (layer == nullptr) {
    forget();
    return true;
  }
  const Params& params = hot.params;
  const BatchKind kind{params, Operation::keygen, hot.checked};
  const size_t full = Slot::batch_limit(device, shape, kind);
  TreeClaims claims;
  const uint64_t first = layer->fill_cursor;
  size_t count = 0;
  while (count <= full / kFillBatchDivisor) {
    const uint64_t tree = layer->fill_cursor++;
    if (tree >= layer->trees()) break;
    uint32_t* entry = claims.claim(*layer, tree);
    if (entry == nullptr) continue;
    slot.staged(count) = {hot.input, tree, params.layers - 1 - depth, 1, {entry}};
    slot.staged(count++).crown = layer->holds_crowns() ? Crown::to_store : Crown::none;
  }
  if (count == 0) return true;
  for (size_t i = 0; kind.checked && i < count; ++i) slot.stage_again(i, count, hot.input);
  slot.run(kind, count);
  for (size_t i = 0; kind.checked && i < count; ++i) {
    if (!slot.roots_differ(i, params)) continue;
    layer->fill_cursor = first;
    return false;
  }
  if (!is_intact(hot)) {
    forget();
  } else if (depth != 0 || slot.reached(0, params, hot.input.pk_root)) {
    claims.publish();
  }
  return true;
}

// From a seed that has changed in memory, both copies would build the same wrong trees.
bool CardCache::is_intact(const HotKey& hot) {
  const Wiped<Job> job{{.input = hot.input, .params = &hot.params, .checked = hot.checked}};
  return fingerprint(job) == hot.name;
}

void CardCache::forget_old_seeds() noexcept {
  if (!wants_filling_) return;
  const Clock::time_point now = Clock::now();
  forget_if([&](const HotKey& hot) {
    const bool filling = now - last_filled_ < kSeedLifeWhileBusy;
    return now - hot.last_signed > (filling ? kSeedLife : kSeedLifeWhileBusy);
  });
}

void CardCache::forget_seeds() noexcept {
  forget_if([](const HotKey&) { return true; });
}

void CardCache::clear() noexcept {
  index_.clear();
  forget_seeds();
}

void CardCache::remember(const Job& job, const KeyFingerprint& name) {
  const std::lock_guard lock(mutex_);
  auto hot = std::ranges::find(hot_keys_, name, &HotKey::name);
  if (hot == hot_keys_.end()) {
    if (hot_keys_.size() == TreeCache::kMaxKeys) hot_keys_.pop_front();
    hot = hot_keys_.insert(hot_keys_.end(), {{job.input}, *job.params, job.checked, name});
  }
  hot->last_signed = Clock::now();
  wants_filling_ = true;
}

}  // namespace hashgrove::gpu
