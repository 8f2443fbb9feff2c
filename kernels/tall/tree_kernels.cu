// The kernels of one hash family, which HASHGROVE_SUITE numbers.

#include "cpu/core/spec/address.h"
#include "cpu/tall/cores/subtree.h"
#include "kernels/device/device_ops.cuh"
#include "kernels/tall/piece.h"

namespace hashgrove::tall {
namespace {

constexpr auto kFamily = static_cast<Family>(HASHGROVE_SUITE);

// Two copies of SHA-256 overflow a multiprocessor's instruction cache, and a loop over three runs
// at 60% of the rate. So XMSS calls one copy, with its words in registers, and FORS keeps a block's
// warps in step, so that they share each fetch.
struct Target : RoundsOf<gpu::Ops32, gpu::Ops64, gpu::LoopedSha2<gpu::Ops64, 0>> {
  static constexpr int kCoresInLoop = 1;
  using State = NodeOf<uint32_t, 8>;
  using Block = NodeOf<uint32_t, 16>;

  static HG_NOINLINE State compress(State state, Block block) {
    Sha2<gpu::Ops32>::compress(state.word, block.word);
    return state;
  }

#pragma nv_diag_suppress 177  // SHAKE's build does not call it.
  static HG_INLINE void sha256(uint32_t (&state)[8], const uint32_t (&block)[16]) {
    State in;
    Block words;
    HG_UNROLL
    for (int i = 0; i < 16; ++i) words.word[i] = block[i];
    HG_UNROLL
    for (int i = 0; i < 8; ++i) in.word[i] = state[i];
    const State out = compress(in, words);
    HG_UNROLL
    for (int i = 0; i < 8; ++i) state[i] = out.word[i];
  }
#pragma nv_diag_default 177
};

using Hash = std::conditional_t<kFamily == Family::sha2, Sha2Hash<Target>, ShakeHash<Target>>;

// At most 128 registers. Threads past the piece's end compute too, and write nothing.
template <class Shape>
__global__ void __launch_bounds__(kMaxBlockThreads, 2)
    build_nodes(const __grid_constant__ Piece piece) {
  using Node = typename Shape::Node;
  constexpr int kWords = sizeof(Node) / 4;
  const uint32_t in_launch = blockIdx.x * blockDim.x + threadIdx.x;
  const uint32_t thread = piece.backwards ? gridDim.x * blockDim.x - 1 - in_launch : in_launch;
  const auto lane_of = [&](uint32_t other) {
    return static_cast<int>(piece.backwards ? ~other % 32 : other % 32);
  };
  const uint32_t shared = piece.warp_levels();
  const uint32_t own = piece.nodes.level - shared;
  const uint32_t first = ((piece.nodes.first << shared) + thread) << own;
  const Node root = subtree_root<Shape>(
      piece.known, 0, first, own,
      [&](uint32_t i) {
        if constexpr (std::is_same_v<Shape, ForsTree<Hash, kWords>>) __syncthreads();
        return Shape::leaf(piece.known, *piece.secret, first + i);
      },
      shared,
      [&](uint32_t distance, Node& left, Node& right) {
        HG_UNROLL
        for (int i = 0; i < kWords; ++i) {
          left.word[i] = __shfl_sync(~0U, right.word[i], lane_of(thread & ~distance));
          right.word[i] = __shfl_sync(~0U, right.word[i], lane_of(thread | distance));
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
  const uint32_t threads = piece.threads_in_block;
  const uint32_t blocks = (piece.threads() + threads - 1) / threads;
  visit_shape<Hash>(tree, [&](auto shape) {
    build_nodes<decltype(shape)><<<blocks, threads, 0, stream>>>(piece);
  });
}

}  // namespace hashgrove::tall
