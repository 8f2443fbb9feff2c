// Key generation and signing. The digest fixes every tree, so all are built at once, and the
// one-time signatures follow from their roots.

#include "cpu/core/contract/fault_injection.h"
#include "cpu/core/contract/fingerprint.h"
#include "cpu/slh_dsa/fors.h"
#include "cpu/slh_dsa/masked_shake.h"
#include "cpu/slh_dsa/slh_dsa.h"
#include "cpu/slh_dsa/tree_path.h"
#include "cpu/slh_dsa/xmss.h"
#include "cpu/threads/thread_pool.h"

namespace hashgrove::cpu {
namespace {

// Above this height a signing leaf is so small a part of its tree that a trace saves nothing.
constexpr uint32_t kMaxTracedHeight = 4;

class SignatureBuilder {
 public:
  SignatureBuilder(const Context& context, Job& job, const CachedKey* cache)
      : context_(context), params_(context.params), job_(job), cache_(cache), key_(key_state(job)) {
    const Position bottom = bottom_position(params_, job.input.digest);
    for (uint32_t layer = 0; layer < params_.layers; ++layer) {
      trees_[layer] = {&key_, bottom.above(params_, layer)};
    }
  }

  // False if a cached tree is damaged. The signature then does without the cache.
  bool read_cache() {
    for (; cached_layer(built_ - 1) != nullptr; --built_) {
      const CachedLayer& layer = *cached_layer(built_ - 1);
      const Position& position = trees_[built_ - 1].position;
      if (!layer.has(position.tree)) break;
      uint32_t* nodes = layer.nodes(position.tree);
      fault_point(FaultSite::cache, nodes, size_t{params_.tree_nodes()} * params_.n);
      paths_[built_ - 1].copy(params_, position, nodes);
    }
    if (cached_trees() == 0) return true;
    const auto cached = std::span(paths_).subspan(built_, cached_trees());
    if (TreePath::all_lead_to_roots(context_, key_, cached) && has_the_keys_root()) return true;
    built_ = params_.layers;
    cache_ = nullptr;
    return false;
  }

  uint32_t cached_trees() const { return params_.layers - built_; }

  Status run() {
    const bool traced = params_.tree_height <= kMaxTracedHeight && context_.masks == nullptr;
    XmssForest forest(context_, std::span(trees_).first(built_), traced);
    ForsSigner fors(context_, key_, job_.input.digest, job_.body);
    context_.pool.parallel_for(forest.leaf_tasks() + fors.subtree_tasks(), [&](size_t task) {
      if (task < forest.leaf_tasks()) {
        forest.build_leaves(task);
      } else {
        fors.build_subtrees(task - forest.leaf_tasks());
      }
    });
    context_.pool.parallel_for(1 + forest.level_tasks(), [&](size_t task) {
      if (task == 0) {
        fors.finish(fors_public_key_);
      } else {
        forest.build_levels(task - 1);
      }
    });
    for (uint32_t layer = 0; layer < built_; ++layer)
      paths_[layer].copy(params_, trees_[layer].position, forest.nodes(layer));

    if (!has_the_keys_root()) {
      wipe(job_.body, params_.body_bytes());
      return Status::key_mismatch;
    }
    ht_sign(forest, traced ? built_ : 0);
    fill_cache(forest);
    return Status::ok;
  }

 private:
  CachedLayer* cached_layer(uint32_t layer) const {
    return cache_ == nullptr ? nullptr : cache_->layer(params_, layer);
  }
  uint8_t* body_at(size_t position) const { return job_.body + position * params_.n; }

  bool has_the_keys_root() {
    uint8_t root[kMaxN];
    write_nodes(params_, paths_[params_.layers - 1].root(), 1, root);
    return std::memcmp(root, job_.input.pk_root, params_.n) == 0;
  }

  // Algorithm 12.
  void ht_sign(const XmssForest& forest, uint32_t traced_layers) {
    WotsKey untraced[kMaxLayers];
    for (uint32_t layer = 0; layer < params_.layers; ++layer) {
      uint32_t* message = layer == 0 ? fors_public_key_ : paths_[layer - 1].root();
      if (layer < traced_layers) {
        forest.sign_from_trace(layer, message, body_at(params_.wots_position(layer)));
      } else {
        untraced[layer - traced_layers] = {&key_, trees_[layer].position, message};
      }
      for (uint32_t height = 0; height < params_.tree_height; ++height) {
        write_nodes(params_, paths_[layer].sibling(height), 1,
                    body_at(params_.path_position(layer) + height));
      }
    }
    if (traced_layers < params_.layers) {
      wots_sign(context_, std::span(untraced).first(params_.layers - traced_layers), job_.body);
    }
  }

  void fill_cache(XmssForest& forest) const {
    for (uint32_t layer = 0; layer < built_; ++layer) {
      CachedLayer* cached = cached_layer(layer);
      const uint64_t tree = trees_[layer].position.tree;
      if (cached == nullptr || !cached->claim(tree)) continue;
      std::copy_n(forest.nodes(layer), params_.tree_nodes() * params_.words(), cached->nodes(tree));
      cached->settle(tree, true);
    }
  }

  const Context& context_;
  const Params& params_;
  Job& job_;
  const CachedKey* cache_;
  Wiped<KeyState> key_;
  uint32_t built_ = params_.layers;  // the layers below this are built, and the rest are cached
  XmssForest::Tree trees_[kMaxLayers] = {};
  TreePath paths_[kMaxLayers];
  uint32_t fors_public_key_[kMaxWords] = {};
};

KeyFingerprint name_of_key(const Context& context, const Job& job) {
  if (context.masks == nullptr) return fingerprint(job);
  Wiped<MaskSource> masks{*context.masks};
  masks.stream = ++context.mask_streams;
  return masked_fingerprint(job, masks);
}

}  // namespace

void generate_keys(const Context& context, Jobs jobs) {
  const Params& params = context.params;
  Wiped<KeyState> keys[kLanes];
  XmssForest::Tree trees[kLanes];
  for (size_t i = 0; i < jobs.size(); ++i) {
    keys[i] = key_state(*jobs[i]);
    trees[i] = {&keys[i], top_tree(params)};
  }
  XmssForest forest(context, std::span(trees).first(jobs.size()), false);
  context.pool.parallel_for(forest.leaf_tasks(), [&](size_t task) { forest.build_leaves(task); });
  context.pool.parallel_for(forest.level_tasks(), [&](size_t task) { forest.build_levels(task); });
  for (size_t i = 0; i < jobs.size(); ++i) {
    write_nodes(params, tree_root(params, forest.nodes(i)), 1, jobs[i]->input.pk_root);
    jobs[i]->status = Status::ok;
  }
}

void sign(const Context& context, Job& job, TreeCache& cache) {
  const KeyFingerprint name = cache.enabled() ? name_of_key(context, job) : KeyFingerprint{};
  const auto cached = cache.enabled() ? cache.use(context.params, name) : nullptr;
  SignatureBuilder builder(context, job, cached.get());
  if (!builder.read_cache()) cache.drop_damaged(name);
  job.status = builder.run();
  if (cache.enabled())
    cache.count_trees(builder.cached_trees(), context.params.layers - builder.cached_trees());
}

}  // namespace hashgrove::cpu
