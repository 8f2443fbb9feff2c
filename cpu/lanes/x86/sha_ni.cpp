// SHA-256 with the SHA extensions. Two streams fill the 16 registers.

#include "cpu/lanes/x86/sha_ni_ops.h"

namespace hashgrove::cpu {

constinit const HashUnit kShaNiUnit = stream_unit<ShaNi, 2>(Instructions::sha_ni);
constinit const HashUnit kShaNiSerialUnit = stream_unit<ShaNi, 1>(Instructions::sha_ni);

}  // namespace hashgrove::cpu
