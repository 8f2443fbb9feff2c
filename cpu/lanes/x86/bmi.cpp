// The scalar code with ANDN and RORX, for the serial steps beside AVX2 and AVX-512.

#include "cpu/lanes/lane_kernels.h"

namespace hashgrove::cpu {

constinit const HashUnits kBmiUnits =
    hash_units<LaneOps<uint32_t, 1>, LaneOps<uint64_t, 1>>(Instructions::bmi2);

}  // namespace hashgrove::cpu
