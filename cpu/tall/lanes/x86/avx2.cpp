// Tall trees in AVX2.

#include "cpu/lanes/x86/avx2_ops.h"
#include "cpu/tall/lanes/lane_trees.h"

namespace hashgrove::tall {
namespace {

using Target = RoundsOf<cpu::LaneOps<uint32_t, 8>, cpu::Avx2Ops64>;

}  // namespace

void avx2_sha2(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
               uint8_t* out) {
  run_tree<Sha2Hash<Target>>(tree, nodes, levels, sources, out);
}

void avx2_shake(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
                uint8_t* out) {
  run_tree<ShakeHash<Target>>(tree, nodes, levels, sources, out);
}

}  // namespace hashgrove::tall
