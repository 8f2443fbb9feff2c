// Four 32-bit or two 64-bit lanes, on any AArch64 processor.

#include "cpu/lanes/arm/neon_ops.h"
#include "cpu/lanes/lane_kernels.h"

namespace hashgrove::cpu {

constinit const HashUnits kNeonUnits = hash_units<NeonOps32, NeonOps64>(Instructions::neon);

}  // namespace hashgrove::cpu
