// Tall trees in NEON.

#include "cpu/lanes/arm/neon_ops.h"
#include "cpu/tall/lanes/lane_chains.h"

namespace hashgrove::tall {
namespace {

using Target = RoundsOf<cpu::NeonOps32, cpu::NeonOps64>;

}  // namespace

constexpr Kernels kNeonSha2 = kernels_of<Sha2Hash<Target>>();
constexpr Kernels kNeonShake = kernels_of<ShakeHash<Target>>();

}  // namespace hashgrove::tall
