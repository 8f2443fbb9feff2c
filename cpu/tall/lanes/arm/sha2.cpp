// Tall trees with the Armv8 SHA2 instructions.

#include "cpu/lanes/arm/sha2_ops.h"
#include "cpu/tall/lanes/stream_target.h"

namespace hashgrove::tall {
namespace {

using Target = StreamTarget<cpu::ArmSha2, 4>;

}  // namespace

void arm_sha2(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
              uint8_t* out) {
  run_tree<Sha2Hash<Target>>(tree, nodes, levels, sources, out);
}

}  // namespace hashgrove::tall
