// FORS signing (FIPS 205, algorithms 14 to 16). A block takes a stretch of one job's leaves, over
// as many trees as fit, and stops while its warps are still full. A second pass makes the roots,
// and from them the public key.
#pragma once

#include "kernels/device/reduce.cuh"

namespace hashgrove::gpu {
namespace {

constexpr uint32_t kForsBottomSpan = 32 << kForsBottomLevels;
constexpr uint32_t kForsTopSpan = 1024;
static_assert(1U << (kMaxForsHeight - kForsBottomLevels) <= kForsTopSpan, "two passes make a root");
static_assert(kMaxForsTrees <= kBlockThreads);

HG_SHARED inline uint32_t fors_bottom_blocks(const Batch& batch) {
  return divide_up(batch.fors_leaves(), kForsBottomSpan);
}
HG_SHARED inline uint32_t fors_top_blocks(const Batch& batch) {
  return divide_up(batch.fors_middle_nodes(), kForsTopSpan);
}

template <class S>
class ForsBlock {
 public:
  using Node = typename S::Node;

  HG_INLINE ForsBlock(const Batch& batch, uint32_t job)
      : batch_(batch), job_index_(own_job(batch, job)), job_(batch.jobs[job_index_]) {
    __shared__ uint32_t opened[kMaxForsTrees];
    if (own_thread() < batch.params.fors_trees) {
      opened[own_thread()] = fors_leaf(batch.params, job_.staged.input.digest, own_thread());
    }
    opened_ = opened;
    __syncthreads();
  }

  HG_INLINE void bottom(uint32_t block) {
    __shared__ SharedRow<S, kForsBottomSpan> row;
    const uint32_t first = block * kForsBottomSpan;
    const uint32_t count = min(kForsBottomSpan, batch_.fors_leaves() - first);
    HG_NO_UNROLL
    for (uint32_t i = turned_thread(kBlockThreads); i < count; i += kBlockThreads) {
      const uint32_t index = first + i;
      const uint32_t tree = index >> batch_.params.fors_height;
      bool reveal = index == opened_[tree];
      const Node leaf = S::template secret_chain<S::kSha512>(
          job_.key, job_.bottom.address(kForsTree, 0, index), kForsPrf, 1, [&](const Node& value) {
            if (reveal) body(tree)[0] = value;
            reveal = false;
          });
      keep(0, index, leaf);
      row.put(i, leaf);
    }
    reduce(row, 0, first, count, kForsBottomLevels);
  }

  HG_INLINE void top(uint32_t block, SharedRow<S, kForsTopSpan>& row) {
    const uint32_t first = block * kForsTopSpan;
    const uint32_t count = min(kForsTopSpan, batch_.fors_middle_nodes() - first);
    for (uint32_t i = own_thread(); i < count; i += kBlockThreads) row.put(i, middle()[first + i]);
    reduce(row, kForsBottomLevels, first, count, batch_.params.fors_height - kForsBottomLevels);
    __syncthreads();
    if (turned_thread(kBlockThreads) == 0) compress_roots_if_last();
  }

 private:
  // The job's last block to end does it, while the XMSS blocks beside it still have work. The
  // fences publish this block's roots before the count, and show it the others' after.
  HG_INLINE void compress_roots_if_last() const {
    DeviceJob& job = batch_.jobs[job_index_];
    __threadfence();
    if (atomicAdd(&job.fors_blocks_done, 1) + 1 < fors_top_blocks(batch_)) return;
    __threadfence();
    const uint32_t trees = batch_.params.fors_trees;
    *S::nodes(job.fors_public_key) =
        S::hash_many(job.key, job.bottom.address(kForsRoots),
                     batch_.fors_roots + job_index_ * trees * S::kWords, 1, trees);
  }

  HG_INLINE Node* body(uint32_t tree) const {
    return S::nodes(batch_.fors_body) + job_index_ * batch_.fors_body_nodes() +
           batch_.params.fors_position(tree);
  }
  HG_INLINE Node* middle() const {
    return S::nodes(batch_.fors_nodes) + job_index_ * batch_.fors_middle_nodes();
  }

  // Stores a node if the signature or a later pass needs it.
  HG_INLINE void keep(uint32_t height, uint32_t index, const Node& node) const {
    const uint32_t tree = index >> (batch_.params.fors_height - height);
    if (height == kForsBottomLevels) middle()[index] = node;
    if (height == batch_.params.fors_height) {
      S::nodes(batch_.fors_roots)[job_index_ * batch_.params.fors_trees + tree] = node;
    } else if ((index ^ 1) == opened_[tree] >> height) {
      body(tree)[1 + height] = node;
    }
  }

  template <class Row>
  HG_INLINE void reduce(Row& row, uint32_t height, uint32_t first, uint32_t count,
                        uint32_t levels) {
    row.reduce(count, levels, [&](uint32_t level, uint32_t i, const Node& left, const Node& right) {
      const uint32_t index = (first >> level) + i;
      const Node node = S::hash_pair(
          job_.key, job_.bottom.address(kForsTree, height + level, index), left, right);
      keep(height + level, index, node);
      return node;
    });
  }

  const Batch& batch_;
  uint32_t job_index_;
  const DeviceJob& job_;
  const uint32_t* opened_;
};

}  // namespace
}  // namespace hashgrove::gpu
