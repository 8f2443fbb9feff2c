// Tall trees in plain C++, for any processor.

#include "cpu/tall/lanes/lane_trees.h"

namespace hashgrove::tall {
namespace {

struct Target : RoundsOf<PlainOps<uint32_t>, PlainOps<uint64_t>> {
  static constexpr int kCoresInLoop = 0;
};

}  // namespace

void portable_sha2(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
                   uint8_t* out) {
  run_tree<Sha2Hash<Target>>(tree, nodes, levels, sources, out);
}

void portable_shake(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
                    uint8_t* out) {
  run_tree<ShakeHash<Target>>(tree, nodes, levels, sources, out);
}

}  // namespace hashgrove::tall
