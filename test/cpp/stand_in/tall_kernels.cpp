// What the tall kernels do with a Piece, done by the CPU's code.

#include "cpu/tall/cpu_trees.h"
#include "kernels/tall/piece.h"
#include "test/cpp/stand_in/machine.h"

namespace hashgrove::tall {
namespace {

// Like the kernels, it has the secret only from the card's memory.
void launch_on_cpu(const Tree& shape, const Piece& piece, cudaStream_t stream) {
  stand_in::launch(
      stream, [kind = shape.kind, family = shape.family, n = shape.n, piece](stand_in::Card& card) {
        constexpr uint32_t kChainsOfSelfTest = 5;
        if (piece.known.chains != kChainsOfSelfTest) {
          if (card.launches_fail) return cudaErrorLaunchFailure;
          card.tall_nodes += piece.nodes.count;
          while (hashgrove_stand_in.tall_pieces_hang)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        const Tree tree{kind, family, n, piece.known, *piece.secret};
        cpu::ThreadPool pool{1, false, {}};
        TreeJob job(tree, piece.nodes, reinterpret_cast<uint8_t*>(piece.out));
        CpuTree(tree, *cpu::find_isa("auto"), pool).build(job, [] {});
        if (card.miscounts_tall || (piece.backwards && card.tall_faults_left-- > 0))
          piece.out[0] ^= 1;
        return cudaSuccess;
      });
}

}  // namespace

template <>
void launch_piece<Family::sha2>(const Tree& tree, const Piece& piece, cudaStream_t stream) {
  launch_on_cpu(tree, piece, stream);
}

template <>
void launch_piece<Family::shake>(const Tree& tree, const Piece& piece, cudaStream_t stream) {
  launch_on_cpu(tree, piece, stream);
}

}  // namespace hashgrove::tall
