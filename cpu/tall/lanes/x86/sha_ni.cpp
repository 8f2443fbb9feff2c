// Tall trees with the SHA extensions.

#include "cpu/lanes/x86/sha_ni_ops.h"
#include "cpu/tall/lanes/stream_target.h"

namespace hashgrove::tall {
namespace {

using Target = StreamTarget<cpu::ShaNi, 2>;

}  // namespace

constexpr Kernels kShaNiSha2 = kernels_of<Sha2Hash<Target>>();

}  // namespace hashgrove::tall
