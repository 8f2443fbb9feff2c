// Sixteen 32-bit or eight 64-bit lanes, with rotations and three-input logic.

#include "cpu/lanes/x86/avx512_ops.h"
#include "cpu/lanes/x86/lone_sha512.h"

namespace hashgrove::cpu {

constinit const HashUnits kAvx512Units =
    vector_units<Avx512Ops<uint32_t>, Avx512Ops<uint64_t>>(Instructions::avx512);

}  // namespace hashgrove::cpu
