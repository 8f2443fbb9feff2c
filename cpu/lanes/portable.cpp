// Plain C++, for any processor.

#include "cpu/lanes/lane_kernels.h"

namespace hashgrove::cpu {

constinit const HashUnits kPortableUnits =
    hash_units<LaneOps<uint32_t, 1>, LaneOps<uint64_t, 1>>(Instructions::portable);

}  // namespace hashgrove::cpu
