// Tall trees with the SHA extensions.

#include "cpu/lanes/x86/sha_ni_ops.h"
#include "cpu/tall/lanes/stream_target.h"

namespace hashgrove::tall {
namespace {

using Target = StreamTarget<cpu::ShaNi, 2>;

}  // namespace

void sha_ni_sha2(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
                 uint8_t* out) {
  run_tree<Sha2Hash<Target>>(tree, nodes, levels, sources, out);
}

}  // namespace hashgrove::tall
