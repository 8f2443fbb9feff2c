#include "cpu/tall/self_test.h"

#include <numeric>

#include "cpu/tall/tree_setup.h"

namespace hashgrove::tall {
namespace {

// The exclusive or of the node's 8-byte parts, by TreeKind, family and node size. The kernels that
// gave them also give the published answers, and agree with the plain code.
constexpr uint64_t kAnswers[4][2][3] = {
    {{0x0d59f127cf386bff, 0xeda1a345936a9f4c, 0xb456fbc20f310e5d},
     {0x6ab667394ab6c5ca, 0x6dd5464cdbab4d0d, 0xaf7de7f2ef48948e}},
    {{0x76dea607c14b805c, 0xf7ef2ea1180af2ff, 0x192f5684dd1b4f7c},
     {0xcb3fd2cd3d9c7d5e, 0x1eed525be355a30c, 0xfe077fe97b36f68d}},
    {{0, 0x7adba98d6d06ae7f, 0x427dea9609c31a11}, {0, 0x3ae4496d275821ce, 0x6c7368a90ad1b8c4}},
    {{0, 0xe52865c9ab599da6, 0x462d48a8ed53a73c}, {0, 0xd7beae14e8cc73c9, 0x29bdc6037ab99388}}};

}  // namespace

bool SelfTests::pass(const Tree& tree, const std::function<void(TreeJob&)>& build) {
  const auto kind = static_cast<uint32_t>(tree.kind);
  const auto family = static_cast<uint32_t>(tree.family);
  const uint32_t size = tree.n / 8 - 2;
  const uint32_t bit = 1U << (6 * kind + 3 * family + size);
  if ((passed_ & bit) != 0) return true;

  constexpr Scheme kSchemes[] = {Scheme::slh_dsa, Scheme::slh_dsa, Scheme::xmss, Scheme::hss};
  const TallSet set{kSchemes[kind], tree.family, tree.n, 22, 2, 1, 22, 1};
  uint8_t bytes[kMaxTallSeedBytes];
  std::iota(std::begin(bytes), std::end(bytes), uint8_t{0x71});
  const Bytes seed(bytes, set.seed_bytes());
  Tree sample = tree.kind == TreeKind::fors ? fors_trees(set, seed, 0x2abcde) : key_tree(set, seed);
  sample.known.chains = 5;
  uint8_t node[kMaxN] = {};
  TreeJob job(sample, {6, 0xabcd, 1}, node);
  build(job);
  uint64_t folded = 0;
  for (size_t i = 0; i < kMaxN; i += 8) folded ^= to_int({node + i, 8});
  if (folded != kAnswers[kind][family][size]) return false;
  passed_ |= bit;
  return true;
}

}  // namespace hashgrove::tall
