// The kernels of one hash family, which HASHGROVE_SUITE numbers.

#include "cpu/core/spec/address.h"
#include "cpu/tall/cores/subtree.h"
#include "kernels/device/device_ops.cuh"
#include "kernels/tall/piece.h"

namespace hashgrove::tall {
namespace {

constexpr auto kFamily = static_cast<Family>(HASHGROVE_SUITE);
using Target = RoundsOf<gpu::Ops32, gpu::Ops64>;
using Hash = std::conditional_t<kFamily == Family::sha2, Sha2Hash<Target>, ShakeHash<Target>>;

// At most 128 registers, so that half of a multiprocessor's are left for short jobs.
template <class Shape>
__global__ void __launch_bounds__(kBlockThreads, 4)
    build_nodes(const __grid_constant__ Piece piece) {
  using Node = typename Shape::Node;
  constexpr int kWords = sizeof(Node) / 4;
  const uint32_t thread = blockIdx.x * kBlockThreads + threadIdx.x;
  if (thread / 32 * 32 >= piece.threads()) return;
  const uint32_t shared = piece.warp_levels();
  const uint32_t own = piece.nodes.level - shared;
  const uint32_t first = ((piece.nodes.first << shared) + thread) << own;
  const Node root = subtree_root<Shape>(
      piece.known, 0, first, own,
      [&](uint32_t i) { return Shape::leaf(piece.known, *piece.secret, first + i); }, shared,
      [&](uint32_t distance, Node& left, Node& right) {
        HG_UNROLL
        for (int i = 0; i < kWords; ++i) {
          left.word[i] = __shfl_sync(~0U, right.word[i], static_cast<int>(thread & ~distance));
          right.word[i] = __shfl_sync(~0U, right.word[i], static_cast<int>(thread | distance));
        }
      });
  if (thread >= piece.threads() || thread % (1U << shared) != 0) return;
  HG_UNROLL
  for (int i = 0; i < kWords; ++i) {
    piece.out[(thread >> shared) * kWords + i] = wire_word(kFamily, root.word[i]);
  }
}

}  // namespace

template <>
void launch_piece<kFamily>(const Tree& tree, const Piece& piece, cudaStream_t stream) {
  const uint32_t blocks = (piece.threads() + kBlockThreads - 1) / kBlockThreads;
  visit_shape<Hash>(tree, [&](auto shape) {
    build_nodes<decltype(shape)><<<blocks, kBlockThreads, 0, stream>>>(piece);
  });
}

}  // namespace hashgrove::tall
