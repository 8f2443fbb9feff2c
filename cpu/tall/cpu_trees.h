// Tall trees on the CPU. A lane takes whole one-time keys, and a thread whole subtrees.
#pragma once

#include <functional>

#include "cpu/lanes/isa.h"
#include "cpu/tall/bytes.h"
#include "cpu/tall/lanes/kernels.h"
#include "cpu/tall/tree_job.h"
#include "cpu/threads/thread_pool.h"

namespace hashgrove::tall {

// The kernels' frames are deeper than wipe_stack() reaches.
void wipe_kernel_stack() noexcept;

// One tree's kernel. Every call may be made on a small stack.
class CpuTree {
 public:
  // The tree must outlive this.
  CpuTree(const Tree& tree, const cpu::Isa& isa, cpu::ThreadPool& pool);

  const Tree& tree() const { return tree_; }

  // Does the job, which is for this tree, and calls `between` some ten times a second.
  void build(TreeJob& job, const std::function<void()>& between) const;

  // Makes the leaves, and after them each row of nodes above them, up to their root.
  void subtree(NodeRange leaves, uint8_t* rows) const;

  // Makes `nodes` from those that lie up to 8 `levels` below.
  void parents(NodeRange nodes, uint32_t levels, const uint8_t* sources, uint8_t* out) const;

  // One subtree on the way from a leaf to the root.
  struct Stage {
    uint32_t leaf;
    uint32_t level;   // of its lowest nodes
    uint32_t levels;  // above them
    Output nodes;     // those nodes; at level 0, room for them. The first becomes the root.
    Output path;      // the leaf's whole path, of which this fills its part
  };
  // In parallel. They do not depend on each other.
  void climb(std::span<const Stage> stages) const;

 private:
  void make_leaves(NodeRange leaves, uint8_t* out) const noexcept;
  void build_piece(NodeRange piece, uint8_t* out) const noexcept;
  void climb_stage(const Stage& stage) const noexcept;

  const Tree& tree_;
  TreeKernel* const kernel_;
  cpu::ThreadPool& pool_;
};

}  // namespace hashgrove::tall
