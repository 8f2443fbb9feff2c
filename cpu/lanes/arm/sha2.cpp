// SHA-256 with the Armv8 SHA2 instructions.

#include "cpu/lanes/arm/sha2_ops.h"

namespace hashgrove::cpu {

constinit const HashUnit kArmSha256Unit = stream_unit<ArmSha2, 4>(Instructions::arm_sha2);
constinit const HashUnit kArmSha256SerialUnit = stream_unit<ArmSha2, 1>(Instructions::arm_sha2);

}  // namespace hashgrove::cpu
