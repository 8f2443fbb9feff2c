// Tall trees with the Armv8.2 SHA3 instructions.

#include "cpu/lanes/arm/sha3_ops.h"
#include "cpu/tall/lanes/lane_trees.h"

namespace hashgrove::tall {
namespace {

using Target = RoundsOf<cpu::LaneOps<uint32_t, 4>, cpu::Sha3Ops>;

}  // namespace

void arm_shake(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
               uint8_t* out) {
  run_tree<ShakeHash<Target>>(tree, nodes, levels, sources, out);
}

}  // namespace hashgrove::tall
