// Tall trees in NEON.

#include "cpu/lanes/arm/neon_ops.h"
#include "cpu/tall/lanes/lane_trees.h"

namespace hashgrove::tall {
namespace {

using Target = RoundsOf<cpu::NeonOps32, cpu::NeonOps64>;

}  // namespace

void neon_sha2(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
               uint8_t* out) {
  run_tree<Sha2Hash<Target>>(tree, nodes, levels, sources, out);
}

void neon_shake(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
                uint8_t* out) {
  run_tree<ShakeHash<Target>>(tree, nodes, levels, sources, out);
}

}  // namespace hashgrove::tall
