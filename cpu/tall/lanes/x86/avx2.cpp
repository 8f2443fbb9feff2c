// Tall trees in AVX2.

#include "cpu/lanes/x86/avx2_ops.h"
#include "cpu/tall/lanes/lane_chains.h"

namespace hashgrove::tall {
namespace {

using Target = RoundsOf<cpu::LaneOps<uint32_t, 8>, cpu::Avx2Ops64>;

}  // namespace

constexpr Kernels kAvx2Sha2 = kernels_of<Sha2Hash<Target>>();
constexpr Kernels kAvx2Shake = kernels_of<ShakeHash<Target>>();

}  // namespace hashgrove::tall
