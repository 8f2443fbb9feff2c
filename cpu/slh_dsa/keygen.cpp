// Key generation: the root of each key's top tree.

#include <algorithm>
#include <optional>

#include "cpu/slh_dsa/signing_trees.h"
#include "cpu/slh_dsa/slh_dsa.h"

namespace hashgrove::cpu {
namespace {

class TopTrees {
 public:
  TopTrees(const Context& context, Jobs jobs) : forest_(context, plant(jobs)) {}

  XmssForest& forest() { return forest_; }

 private:
  std::span<const XmssForest::Tree> plant(Jobs jobs) {
    for (size_t i = 0; i < jobs.size(); ++i) {
      keys_[i] = key_state(*jobs[i]);
      trees_[i] = {&keys_[i], top_tree(*jobs[i]->params)};
    }
    return std::span(trees_).first(jobs.size());
  }

  Wiped<KeyState> keys_[kLanes];
  XmssForest::Tree trees_[kLanes];
  XmssForest forest_;
};

}  // namespace

void generate_keys(const Context& context, Jobs jobs) {
  const Params& params = context.params;
  const Context second_context = context.second();
  TopTrees first(context, jobs);
  std::optional<TopTrees> second;
  if (std::ranges::any_of(jobs, &Job::checked)) second.emplace(second_context, jobs);
  build_trees(context.pool, first.forest(), second ? &second->forest() : nullptr);
  for (size_t i = 0; i < jobs.size(); ++i) {
    uint8_t* root = jobs[i]->input.pk_root;
    write_nodes(params, tree_root(params, first.forest().nodes(i)), 1, root);
    const bool right =
        !second || has_bytes(params, tree_root(params, second->forest().nodes(i)), root);
    if (!right) wipe(root, params.n);
    jobs[i]->status = right ? Status::ok : Status::fault_detected;
  }
}

}  // namespace hashgrove::cpu
