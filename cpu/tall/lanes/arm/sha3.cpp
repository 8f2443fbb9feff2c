// Tall trees with the Armv8.2 SHA3 instructions.

#include "cpu/lanes/arm/sha3_ops.h"
#include "cpu/tall/lanes/lane_chains.h"

namespace hashgrove::tall {
namespace {

using Target = RoundsOf<cpu::LaneOps<uint32_t, 4>, cpu::Sha3Ops>;

}  // namespace

constexpr Kernels kArmShake = kernels_of<ShakeHash<Target>>();

}  // namespace hashgrove::tall
