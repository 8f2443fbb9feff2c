// One launch of a tall tree's kernel.
#pragma once

#include <cuda_runtime_api.h>

#include "cpu/tall/tree.h"

namespace hashgrove::tall {

// A piece is a block on each multiprocessor, and the pieces of several streams overlap, so that
// none waits at the end of one. Long pieces leave half of the registers to short jobs; FORS pieces
// take under a millisecond.
inline constexpr uint32_t kMaxBlockThreads = 256;
inline constexpr size_t kMaxStreams = 3;
constexpr uint32_t block_threads(TreeKind kind) { return kind == TreeKind::fors ? 256 : 128; }
constexpr size_t streams_for(TreeKind kind) { return kind == TreeKind::xmss ? 3 : 2; }

// A thread makes a subtree, and its warp joins up to 32 of them into a node.
struct Piece {
  TreePublic known;
  const TreeSecret* secret;  // on the card, where it can be wiped
  NodeRange nodes;
  uint32_t* out;
  uint32_t threads_in_block;
  bool backwards;  // the last thread takes the first subtree

  HG_SHARED constexpr uint32_t warp_levels() const { return nodes.level < 5 ? nodes.level : 5; }
  HG_SHARED constexpr uint32_t threads() const { return nodes.count << warp_levels(); }
};

// Each is compiled apart.
template <Family Hash>
void launch_piece(const Tree& tree, const Piece& piece, cudaStream_t stream);
template <>
void launch_piece<Family::sha2>(const Tree& tree, const Piece& piece, cudaStream_t stream);
template <>
void launch_piece<Family::shake>(const Tree& tree, const Piece& piece, cudaStream_t stream);

}  // namespace hashgrove::tall
