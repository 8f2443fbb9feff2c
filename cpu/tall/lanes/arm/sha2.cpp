// Tall trees with the Armv8 SHA2 instructions.

#include "cpu/lanes/arm/sha2_ops.h"
#include "cpu/tall/lanes/stream_target.h"

namespace hashgrove::tall {
namespace {

using Target = StreamTarget<cpu::ArmSha2, 4>;

}  // namespace

constexpr Kernels kArmSha2 = kernels_of<Sha2Hash<Target>>();

}  // namespace hashgrove::tall
