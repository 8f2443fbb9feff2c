// Tall trees in AVX-512.

#include "cpu/lanes/x86/avx512_ops.h"
#include "cpu/tall/lanes/lane_chains.h"

namespace hashgrove::tall {
namespace {

using Target = RoundsOf<cpu::Avx512Ops<uint32_t>, cpu::Avx512Ops<uint64_t>>;

}  // namespace

constexpr Kernels kAvx512Sha2 = kernels_of<Sha2Hash<Target>>();
constexpr Kernels kAvx512Shake = kernels_of<ShakeHash<Target>>();

}  // namespace hashgrove::tall
