// One lane's subtree, for any kind of tree.
#pragma once

#include "cpu/tall/cores/lms_tree.h"
#include "cpu/tall/cores/slh_dsa_trees.h"
#include "cpu/tall/cores/xmss_tree.h"

namespace hashgrove::tall {
namespace {

inline constexpr uint32_t kMaxLaneLevels = 8;

// Hashes the nodes source(0) to source(2^levels - 1), which are at `level` from index `first` on,
// into one. Lanes that can exchange nodes go on for `shared_levels` more:
// exchange(distance, left, right) is given the lane's node as `right`, and leaves the pair.
template <class Shape, class Source, class Exchange>
HG_INLINE typename Shape::Node subtree_root(const TreePublic& tree, uint32_t level,
                                            typename Shape::Word first, uint32_t levels,
                                            const Source& source, uint32_t shared_levels,
                                            const Exchange& exchange) {
  typename Shape::Node waiting[kMaxLaneLevels];
  typename Shape::Node node{};
  HG_NO_UNROLL
  for (uint32_t i = 0; i >> levels == 0; ++i) {
    node = source(i);
    HG_NO_UNROLL
    for (uint32_t up = 0; up < levels + shared_levels; ++up) {
      typename Shape::Node left{};
      if (up >= levels) {
        exchange(1U << (up - levels), left, node);
      } else if ((i >> up & 1) != 0) {
        left = waiting[up];
      } else {
        waiting[up] = node;
        break;
      }
      node = Shape::parent(tree, left, node, level + up + 1, (first + i) >> (up + 1));
    }
  }
  return node;
}

// Calls visit(Shape{}) with the code for this tree.
template <class Hash, class Visit>
void visit_shape(const Tree& tree, const Visit& visit) {
  const auto sized = [&](auto words) {
    constexpr int kWords = decltype(words)::value;
    if (tree.kind == TreeKind::wots) return visit(WotsTree<Hash, kWords>{});
    if (tree.kind == TreeKind::fors) return visit(ForsTree<Hash, kWords>{});
    if constexpr (kWords != 4) {
      if (tree.kind == TreeKind::xmss) return visit(XmssTree<Hash, kWords>{});
      return visit(LmsTree<Hash, kWords>{});
    }
  };
  if (tree.n == 16) return sized(std::integral_constant<int, 4>{});
  if (tree.n == 24) return sized(std::integral_constant<int, 6>{});
  return sized(std::integral_constant<int, 8>{});
}

}  // namespace
}  // namespace hashgrove::tall
