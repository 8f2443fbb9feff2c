// Key generation and signing. The digest fixes every tree, so all are built at once, and the
// one-time signatures follow from their roots.

#include "cpu/core/contract/fault_injection.h"
#include "cpu/slh_dsa/fors.h"
#include "cpu/slh_dsa/slh_dsa.h"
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
    for (built_ = params_.layers; cached_layer(built_ - 1) != nullptr; --built_) {
      CachedLayer& layer = *cached_layer(built_ - 1);
      const uint64_t tree = trees_[built_ - 1].position.tree;
      if (!layer.has(tree)) break;
      nodes_[built_ - 1] = layer.nodes(tree);
      fault_point(FaultSite::cache, layer.nodes(tree), size_t{params_.tree_nodes()} * params_.n);
    }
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
        fors.finish(messages_[0]);
      } else {
        forest.build_levels(task - 1);
      }
    });
    for (uint32_t layer = 0; layer < params_.layers; ++layer) {
      if (layer < built_) nodes_[layer] = forest.nodes(layer);
      std::copy_n(tree_root(params_, nodes_[layer]), params_.words(), messages_[layer + 1]);
    }

    uint8_t root[kMaxN];
    write_nodes(params_, messages_[params_.layers], 1, root);
    if (std::memcmp(root, job_.input.pk_root, params_.n) != 0) {
      wipe(job_.body, params_.body_bytes());
      return Status::key_mismatch;
    }
    sign_layers(forest, traced ? built_ : 0);
    fill_cache();
    return Status::ok;
  }

 private:
  CachedLayer* cached_layer(uint32_t layer) const {
    return cache_ == nullptr ? nullptr : cache_->layer(params_, layer);
  }
  uint8_t* body_at(size_t position) const { return job_.body + position * params_.n; }

  // Algorithm 12.
  void sign_layers(const XmssForest& forest, uint32_t traced_layers) {
    WotsKey untraced[kMaxLayers];
    for (uint32_t layer = 0; layer < params_.layers; ++layer) {
      const Position& position = trees_[layer].position;
      if (layer < traced_layers) {
        forest.sign_from_trace(layer, messages_[layer], body_at(params_.wots_position(layer)));
      } else {
        untraced[layer - traced_layers] = {&key_, position, messages_[layer]};
      }
      for (uint32_t height = 0; height < params_.tree_height; ++height) {
        const size_t sibling = params_.node_position(height, (position.leaf >> height) ^ 1);
        write_nodes(params_, nodes_[layer] + sibling * params_.words(), 1,
                    body_at(params_.path_position(layer) + height));
      }
    }
    if (traced_layers < params_.layers) {
      wots_sign(context_, std::span(untraced).first(params_.layers - traced_layers), job_.body);
    }
  }

  void fill_cache() const {
    for (uint32_t layer = 0; layer < built_; ++layer) {
      CachedLayer* cached = cached_layer(layer);
      const uint64_t tree = trees_[layer].position.tree;
      if (cached == nullptr || !cached->claim(tree)) continue;
      std::copy_n(nodes_[layer], params_.tree_nodes() * params_.words(), cached->nodes(tree));
      cached->settle(tree, true);
    }
  }

  const Context& context_;
  const Params& params_;
  Job& job_;
  const CachedKey* cache_;
  Wiped<KeyState> key_;
  uint32_t built_;  // the layers below this are built, and the rest are cached
  XmssForest::Tree trees_[kMaxLayers] = {};
  const uint32_t* nodes_[kMaxLayers] = {};
  uint32_t messages_[kMaxLayers + 1][kMaxWords] = {};  // what each layer signs, then the top root
};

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

uint32_t sign(const Context& context, Job& job, const CachedKey* cache) {
  SignatureBuilder builder(context, job, cache);
  job.status = builder.run();
  return builder.cached_trees();
}

}  // namespace hashgrove::cpu
