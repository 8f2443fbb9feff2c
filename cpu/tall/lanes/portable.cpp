// Tall trees in plain C++, for any processor.

#include "cpu/tall/lanes/lane_chains.h"

namespace hashgrove::tall {
namespace {

struct Target : RoundsOf<PlainOps<uint32_t>, PlainOps<uint64_t>> {
  static constexpr int kCoresInLoop = 0;
};

}  // namespace

constexpr Kernels kPortableSha2 = kernels_of<Sha2Hash<Target>>();
constexpr Kernels kPortableShake = kernels_of<ShakeHash<Target>>();

}  // namespace hashgrove::tall
