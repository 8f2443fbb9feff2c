// Eight 32-bit or four 64-bit lanes.

#include "cpu/lanes/x86/avx2_ops.h"
#include "cpu/lanes/x86/lone_sha512.h"

namespace hashgrove::cpu {

constinit const HashUnits kAvx2Units =
    vector_units<LaneOps<uint32_t, 8>, Avx2Ops64>(Instructions::avx2);

}  // namespace hashgrove::cpu
