// The kernels of the suite HASHGROVE_SUITE and their launchers. FORS and XMSS blocks share each
// launch, so they run side by side without a second stream.

#include <algorithm>

#include "cpu/core/spec/key_setup.h"
#include "kernels/device/assemble.cuh"
#include "kernels/device/fors.cuh"
#include "kernels/device/verify.cuh"

namespace hashgrove::gpu {
namespace {

using S = Suite<HASHGROVE_SUITE>;

// Reading the jobs from host memory here takes the place of a copy. The warp reads them side by
// side, so that the bus carries whole lines.
__global__ void __launch_bounds__(kWarpThreads) prepare_jobs(const __grid_constant__ Batch batch) {
  __shared__ StagedJob fetched[kWarpThreads];
  const uint32_t first = own_job(batch, blockIdx.x * kWarpThreads);
  const uint32_t count = min(kWarpThreads, batch.count - blockIdx.x * kWarpThreads);
  const auto* source = reinterpret_cast<const uint4*>(batch.staged + first);
  constexpr uint32_t kPieces = sizeof(StagedJob) / sizeof(uint4);
  uint4 pieces[kPieces];
  HG_UNROLL
  for (uint32_t i = 0; i < kPieces; ++i) {
    if (i * kWarpThreads + own_thread() < count * kPieces)
      pieces[i] = source[i * kWarpThreads + own_thread()];
  }
  HG_UNROLL
  for (uint32_t i = 0; i < kPieces; ++i) {
    if (i * kWarpThreads + own_thread() < count * kPieces)
      reinterpret_cast<uint4*>(fetched)[i * kWarpThreads + own_thread()] = pieces[i];
  }
  __syncwarp();
  if (own_thread() >= count) return;
  StagedJob& staged = fetched[own_thread()];
  DeviceJob& job = batch.jobs[first + own_thread()];
  job.staged = staged;
  KeyState key{};
  set_up_key(S::kFamily, S::kSha512, reinterpret_cast<const uint32_t*>(staged.input.sk_seed),
             reinterpret_cast<const uint32_t*>(staged.input.pk_seed), key);
  job.key = key;
  job.fors_blocks_done = 0;
  job.bottom = batch.has_digest ? bottom_position(batch.params, staged.input.digest)
                                : Position{staged.tree, staged.layer, 0};
  auto* secret = reinterpret_cast<volatile uint32_t*>(staged.input.sk_seed);
  HG_UNROLL
  for (uint32_t i = 0; i < kMaxWords; ++i) secret[i] = 0;
}

__global__ void __launch_bounds__(kBlockThreads) hash_leaves(const __grid_constant__ Batch batch) {
  const uint32_t per_job = fors_bottom_blocks(batch);
  const uint32_t fors_blocks = batch.count * per_job;
  if (blockIdx.x < fors_blocks) {
    ForsBlock<S>(batch, blockIdx.x / per_job).bottom(blockIdx.x % per_job);
  } else {
    run_chain<S>(batch, (blockIdx.x - fors_blocks) * kBlockThreads + own_thread());
  }
}

__global__ void __launch_bounds__(kBlockThreads) build_trees(const __grid_constant__ Batch batch) {
  __shared__ SharedRow<S, kForsTopSpan> row;
  const uint32_t per_job = fors_top_blocks(batch);
  const uint32_t fors_blocks = batch.count * per_job;
  if (blockIdx.x < fors_blocks) {
    ForsBlock<S>(batch, blockIdx.x / per_job).top(blockIdx.x % per_job, row);
  } else {
    build_xmss_block<S>(batch, blockIdx.x - fors_blocks, row);
  }
}

__global__ void __launch_bounds__(2 * kAssembleThreads)
    assemble(const __grid_constant__ Batch batch) {
  const Assembler<S> assembler(batch, blockIdx.x);
  if (batch.signing) {
    assembler.finish_signature();
  } else {
    assembler.finish_tree_job();
  }
}

__global__ void __launch_bounds__(kVerifyThreads, 2)
    verify(const __grid_constant__ Batch batch, uint32_t jobs_per_block) {
  __shared__ Verifier<S>::Shared shared;
  const uint32_t first = blockIdx.x * jobs_per_block;
  Verifier<S>(batch, shared, first, min(jobs_per_block, batch.count - first)).run();
}

template <class... Arguments>
void launch(void (*kernel)(Arguments...), dim3 blocks, dim3 threads, size_t padding,
            LaunchPriority priority, cudaStream_t stream, Arguments... arguments) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributePriority;
  attribute.val.priority = priority;
  const cudaLaunchConfig_t config{blocks, threads, padding, stream, &attribute, 1};
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

void launch_prepare(const Batch& batch, cudaStream_t stream) {
  launch(prepare_jobs, {divide_up(batch.count, kWarpThreads), batch.copies}, kWarpThreads, 0,
         kShortStage, stream, batch);
}

// Unused shared memory that keeps one block of hash_leaves off each multiprocessor, so that other
// batches' short stages find room at once. It costs 1% of the peak rate.
size_t leaf_padding() {
  constexpr int kFewestBlocks = 6;
  constexpr size_t kMostPadding = 28 << 10;
  int blocks = 0;
  size_t fitting = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, hash_leaves, kBlockThreads, 0);
  if (blocks < kFewestBlocks) return 0;
  cudaOccupancyAvailableDynamicSMemPerBlock(&fitting, hash_leaves, blocks, kBlockThreads);
  return std::min(fitting + 1024, kMostPadding);
}

void launch_hash_leaves(const Batch& batch, cudaStream_t stream) {
  const uint32_t blocks = batch.count * fors_bottom_blocks(batch) +
                          divide_up(batch.count * chains_per_job(batch), kBlockThreads);
  launch(hash_leaves, {blocks, batch.copies}, kBlockThreads, batch.urgent ? leaf_padding() : 0,
         batch.express ? kExpressStage : kLongStage, stream, batch);
}

void launch_build_trees(const Batch& batch, cudaStream_t stream) {
  const uint32_t blocks =
      batch.count * fors_top_blocks(batch) + divide_up(batch_leaves(batch), kBlockThreads);
  launch(build_trees, {blocks, batch.copies}, kBlockThreads, 0, kShortStage, stream, batch);
}

// On a full card a block of twice the size would wait for half of a multiprocessor to drain.
void launch_assemble(const Batch& batch, cudaStream_t stream) {
  const uint32_t row = batch.express ? kAssembleThreads : kAssembleThreads / batch.copies;
  launch(assemble, batch.count, {batch.signing ? row : kWarpThreads, batch.copies}, 0, kShortStage,
         stream, batch);
}

void launch_verify(const Batch& batch, uint32_t jobs_per_block, cudaStream_t stream) {
  launch(verify, divide_up(batch.count, jobs_per_block), kVerifyThreads, 0, kLongStage, stream,
         batch, jobs_per_block);
}

}  // namespace

template <>
SuiteKernels suite_kernels<HASHGROVE_SUITE>() {
  return {launch_prepare, launch_hash_leaves, launch_build_trees, launch_assemble, launch_verify};
}

}  // namespace hashgrove::gpu
