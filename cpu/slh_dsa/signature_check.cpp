#include "cpu/slh_dsa/signature_check.h"

#include <algorithm>

namespace hashgrove::cpu {

SignatureCheck::SignatureCheck(const Context& first, const Job& job, uint32_t built, Traces& traces)
    : first_(first),
      context_(first.second()),
      params_(first.params),
      job_(job),
      layers_(std::min(built, params_.layers - 1)),
      leaves_(job),
      fors_signature_(size_t{params_.wots_position(0)} * params_.n),
      trees_(context_, leaves_, job.input.digest, layers_, traces.take(layers_),
             fors_signature_.data()) {}

bool SignatureCheck::agrees_on_roots(const uint32_t* fors_public_key,
                                     std::span<const TreePath> paths) {
  bool same = same_node(params_, fors_public_key, trees_.fors_public_key());
  for (uint32_t layer = 0; layer < params_.layers; ++layer) {
    const Position& position = leaves_.trees[layer].position;
    if (layer < layers_) {
      paths_[layer].copy(params_, position, trees_.forest().nodes(layer));
    } else {
      paths_[layer] = paths[layer];
    }
    same = same && paths[layer].is_at(position) &&
           same_node(params_, paths[layer].root(), paths_[layer].root());
  }
  // These paths are hashed again, as memory may have changed since they left the cache.
  const auto taken = std::span(paths_).subspan(layers_, params_.layers - layers_);
  return same && TreePath::all_lead_to_roots(context_, leaves_.key, taken) &&
         has_bytes(params_, taken.back().root(), job_.input.pk_root);
}

bool SignatureCheck::agrees_on_body() {
  if (!std::equal(fors_signature_.begin(), fors_signature_.end(), job_.body)) return false;
  for (uint32_t layer = 0; layer < params_.layers; ++layer) {
    for (uint32_t height = 0; height < params_.tree_height; ++height) {
      const uint8_t* written = body_at(params_.path_position(layer) + height);
      if (!has_bytes(params_, paths_[layer].sibling(height), written)) return false;
    }
  }
  Wiped<std::array<uint8_t, size_t{kMaxChains} * kMaxN>> values;
  for (uint32_t layer = 0; layer < trees_.traced_layers(); ++layer) {
    trees_.forest().sign_from_trace(layer, message(layer), values.data());
    const size_t size = size_t{params_.chains()} * params_.n;
    if (std::memcmp(values.data(), body_at(params_.wots_position(layer)), size) != 0) return false;
  }
  return chains_end_in_leaves(trees_.traced_layers());
}

// Algorithm 8, for all those layers at once. It needs no secret, and so no masks. Nor does it need
// other lanes, as it repeats none of the hashes that made the values.
bool SignatureCheck::chains_end_in_leaves(uint32_t first_layer) {
  const size_t count = params_.layers - first_layer;
  const size_t words = size_t{params_.chains()} * params_.words();
  std::vector<uint32_t> values(count * words);
  WotsKey signers[kMaxLayers];
  for (uint32_t layer = first_layer, i = 0; i < count; ++layer, ++i) {
    signers[i] = {&leaves_.key, leaves_.trees[layer].position, message(layer)};
    read_nodes(params_, body_at(params_.wots_position(layer)), params_.chains(),
               &values[i * words]);
  }
  Hasher hasher(first_);
  wots_finish_chains(params_, hasher, std::span(signers).first(count), values.data());
  PendingHashes pending(first_, hasher);
  uint32_t leaves[kMaxLayers][kMaxWords];
  for (size_t i = 0; i < count; ++i) {
    pending.add_many(leaves_.key, signers[i].position.address(kWotsPublicKey), &values[i * words],
                     params_.chains(), leaves[i]);
  }
  pending.flush();
  for (size_t i = 0; i < count; ++i) {
    if (!same_node(params_, leaves[i], paths_[first_layer + i].leaf())) return false;
  }
  return true;
}

bool SignatureCheck::agrees_on_top_root(const uint32_t* root) {
  XmssForest top(context_, std::span(leaves_.trees).subspan(params_.layers - 1, 1));
  build_trees(context_.pool, top);
  return same_node(params_, root, tree_root(params_, top.nodes(0)));
}

}  // namespace hashgrove::cpu
