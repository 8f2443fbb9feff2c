// Signing. All the trees are built first, and the one-time signatures follow from their roots.

#include <optional>

#include "cpu/core/contract/fault_injection.h"
#include "cpu/core/contract/fingerprint.h"
#include "cpu/slh_dsa/masked_shake.h"
#include "cpu/slh_dsa/signature_check.h"
#include "cpu/slh_dsa/slh_dsa.h"

namespace hashgrove::cpu {
namespace {

class SignatureBuilder {
 public:
  SignatureBuilder(const Context& context, Job& job, const CachedKey* cache)
      : context_(context), params_(context.params), job_(job), cache_(cache), leaves_(job) {
    fault_point(FaultSite::key, &leaves_.key, sizeof leaves_.key);
    fault_point(FaultSite::position, &leaves_.trees[0].position.tree, sizeof(uint32_t));
  }

  // False if a cached tree is damaged. The signature then does without the cache.
  bool read_cache() {
    for (; cached_layer(built_ - 1) != nullptr; --built_) {
      const CachedLayer& layer = *cached_layer(built_ - 1);
      const uint64_t tree = position(built_ - 1).tree;
      if (!layer.has(tree)) break;
      uint32_t* nodes = layer.nodes(tree);
      fault_point(FaultSite::cache, nodes, size_t{params_.tree_nodes()} * params_.n);
      paths_[built_ - 1].copy(params_, position(built_ - 1), nodes);
    }
    if (cached_trees() == 0) return true;
    const auto cached = std::span(paths_).subspan(built_, cached_trees());
    if (TreePath::all_lead_to_roots(context_, leaves_.key, cached) && has_the_keys_root())
      return true;
    built_ = params_.layers;
    cache_ = nullptr;
    return false;
  }

  uint32_t cached_trees() const { return params_.layers - built_; }

  Status run() {
    Traces traces(context_, job_.checked ? 2 : 1, built_);
    SigningTrees trees(context_, leaves_, job_.input.digest, built_, traces.take(built_),
                       job_.body);
    std::optional<SignatureCheck> check;
    if (job_.checked) check.emplace(context_, job_, built_, traces);
    build_trees(context_.pool, trees, check ? &check->trees() : nullptr);
    for (uint32_t layer = 0; layer < built_; ++layer)
      paths_[layer].copy(params_, position(layer), trees.forest().nodes(layer));
    fault_point(FaultSite::root, paths_[params_.layers - 2].root(), params_.n);

    if (!has_the_keys_root()) {
      const bool sure = !check || check->agrees_on_top_root(paths_[params_.layers - 1].root());
      return sure ? Status::key_mismatch : Status::fault_detected;
    }
    if (check && !check->agrees_on_roots(trees.fors_public_key(), paths_))
      return Status::fault_detected;
    ht_sign(trees);
    fault_point(FaultSite::body, job_.body, params_.body_bytes());
    if (check && !check->agrees_on_body()) return Status::fault_detected;
    fill_cache(trees.forest());
    return Status::ok;
  }

 private:
  const Position& position(uint32_t layer) const { return leaves_.trees[layer].position; }
  CachedLayer* cached_layer(uint32_t layer) const {
    return cache_ == nullptr ? nullptr : cache_->layer(params_, layer);
  }
  uint8_t* body_at(size_t position) const { return job_.body + position * params_.n; }

  bool has_the_keys_root() const {
    return has_bytes(params_, paths_[params_.layers - 1].root(), job_.input.pk_root);
  }

  // Algorithm 12.
  void ht_sign(SigningTrees& trees) {
    const uint32_t traced_layers = trees.traced_layers();
    WotsKey untraced[kMaxLayers];
    for (uint32_t layer = 0; layer < params_.layers; ++layer) {
      uint32_t* message = layer == 0 ? trees.fors_public_key() : paths_[layer - 1].root();
      if (layer < traced_layers) {
        trees.forest().sign_from_trace(layer, message, body_at(params_.wots_position(layer)));
      } else {
        untraced[layer - traced_layers] = {&leaves_.key, position(layer), message};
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
      const uint64_t tree = position(layer).tree;
      if (cached == nullptr || !cached->claim(tree)) continue;
      std::copy_n(forest.nodes(layer), params_.tree_nodes() * params_.words(), cached->nodes(tree));
      cached->settle(tree, true);
    }
  }

  const Context& context_;
  const Params& params_;
  Job& job_;
  const CachedKey* cache_;
  SigningLeaves leaves_;
  uint32_t built_ = params_.layers;  // the layers below this are built, and the rest are cached
  TreePath paths_[kMaxLayers];
};

KeyFingerprint name_of_key(const Context& context, const Job& job) {
  if (context.masks == nullptr) return fingerprint(job);
  Wiped<MaskSource> masks{*context.masks};
  masks.stream = ++context.mask_streams;
  return masked_fingerprint(job, masks);
}

}  // namespace

void sign(const Context& context, Job& job, TreeCache& cache) {
  const KeyFingerprint name = cache.enabled() ? name_of_key(context, job) : KeyFingerprint{};
  const auto cached = cache.enabled() ? cache.use(context.params, name) : nullptr;
  SignatureBuilder builder(context, job, cached.get());
  if (!builder.read_cache()) cache.drop_damaged(name);
  try {
    job.status = builder.run();
  } catch (const std::bad_alloc&) {
    job.status = Status::out_of_memory;
  }
  if (job.status != Status::ok) wipe(job.body, context.params.body_bytes());
  if (cache.enabled())
    cache.count_trees(builder.cached_trees(), context.params.layers - builder.cached_trees());
}

}  // namespace hashgrove::cpu
