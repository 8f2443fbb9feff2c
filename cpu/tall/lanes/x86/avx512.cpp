// Tall trees in AVX-512.

#include "cpu/lanes/x86/avx512_ops.h"
#include "cpu/tall/lanes/lane_trees.h"

namespace hashgrove::tall {
namespace {

using Target = RoundsOf<cpu::Avx512Ops<uint32_t>, cpu::Avx512Ops<uint64_t>>;

}  // namespace

void avx512_sha2(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
                 uint8_t* out) {
  run_tree<Sha2Hash<Target>>(tree, nodes, levels, sources, out);
}

void avx512_shake(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
                  uint8_t* out) {
  run_tree<ShakeHash<Target>>(tree, nodes, levels, sources, out);
}

}  // namespace hashgrove::tall
