#include "kernels/host/slot.h"

#include <algorithm>

#include "cpu/core/contract/fault_injection.h"
#include "cpu/core/contract/work.h"

namespace hashgrove::gpu {

namespace {

constexpr size_t kScratchBytes = size_t{56} << 20;
constexpr size_t kBodyBytes = size_t{12} << 20;
constexpr size_t kAlignment = 256;
constexpr size_t kBatchBytes = kScratchBytes - Slot::kSpareBytes - 8 * kAlignment;
// Below this work for each multiprocessor, about a millisecond, the host thread spins.
constexpr double kSpinWork = 128e3;
// Up to this work for each multiprocessor, a batch may overtake the others and hardly delays them.
constexpr double kExpressWork = 64e3;
// Verification keeps every slot busy, and that many spinning threads starve those that feed them.
constexpr size_t kMostSpunVerifications = 32;
// Fewer bodies are not worth a call to the copy engine.
constexpr size_t kFewestSent = 8;
// One thread copies a batch's bodies, and a larger batch would leave a call's end to that one core.
constexpr size_t kMostCopiedBodies = 800;
constexpr uint32_t kMostReplayedJobs = 8;
// Each graph holds memory in the driver, and a busy server comes upon new shapes for minutes.
constexpr size_t kMostGraphs = 16;
// After this many batches that found no room, the graphs make way for those in use by then.
constexpr uint32_t kMissesBeforeRenewal = 4096;

constexpr Batch describe(const Params& params, Operation operation) {
  Batch batch{};
  batch.params = params;
  batch.signing = operation == Operation::sign;
  batch.has_digest = operation != Operation::keygen;
  return batch;
}

// For one job that finds nothing in the cache.
constexpr size_t scratch_bytes(const Params& params, Operation operation) {
  Batch batch = describe(params, operation);
  batch.built_layers = batch.signing ? params.layers : 1;
  const size_t nodes = batch.trace_nodes() + batch.fors_body_nodes() + batch.chain_end_nodes() +
                       batch.tree_nodes() + batch.fors_middle_nodes() + batch.fors_root_nodes();
  return sizeof(DeviceJob) +
         (operation == Operation::verify ? batch.fetched_bytes() : nodes * params.n);
}

// Larger than any shape within the bounds.
constexpr Params kLargest{
    "", Family::sha2, kMaxN, kMaxLayers, kMaxTreeHeight, kMaxForsHeight, kMaxForsTrees};
static_assert(2 * scratch_bytes(kLargest, Operation::sign) <= kBatchBytes &&
                  kLargest.body_bytes() <= kBodyBytes,
              "a checked job fits a slot");

constexpr size_t aligned(size_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

double work_for_each_multiprocessor(const GpuInfo& device, const BatchKind& kind, size_t count) {
  return static_cast<double>(count * kind.copies()) * job_cost(kind.params, kind.operation) /
         device.multiprocessors;
}

// CUDA's own spinning would keep the core from a thread that has work, such as the caller's.
cudaError_t poll(cudaEvent_t event) {
  cudaError_t state = cudaSuccess;
  while ((state = cudaEventQuery(event)) == cudaErrorNotReady) std::this_thread::yield();
  cudaGetLastError();
  return state;
}

#ifdef HASHGROVE_TEST_HOOKS
void device_fault_point(FaultSite site, void* data, size_t bytes, cudaStream_t stream) {
  auto* words = static_cast<uint32_t*>(data);
  if (words == nullptr || bytes == 0 || !fault_plan.strikes(site)) return;
  const uint64_t bit = fault_plan.bit % (8 * bytes);
  uint32_t word = 0;
  check(cudaMemcpyAsync(&word, words + bit / 32, 4, cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  word ^= 1U << bit % 32;
  check(cudaMemcpyAsync(words + bit / 32, &word, 4, cudaMemcpyHostToDevice, stream));
}
#else
void device_fault_point(FaultSite, void*, size_t, cudaStream_t) {}
#endif

}  // namespace

Slot::Slot(const GpuInfo& device, LaunchShape shape)
    : device_(device),
      shape_(shape),
      staged_(allocate_pinned(kMaxJobs * sizeof(StagedJob))),
      results_(allocate_pinned(kMaxJobs * sizeof(JobResult))),
      checks_(allocate_pinned(kMaxJobs / 2 * sizeof(JobCheck))),
      bodies_(allocate_pinned(kBodyBytes + 2 * kBusLine)),  // see send_neighbours()
      scratch_(allocate_device(kScratchBytes)),
      stream_(create_stream(kShortStage)),  // or its wipes would wait for all other work
      spin_event_(create_event(cudaEventDisableTiming)),
      sleep_event_(create_event(cudaEventDisableTiming | cudaEventBlockingSync)) {}

size_t Slot::batch_limit(const GpuInfo& device, LaunchShape shape, const BatchKind& kind,
                         bool pinned) {
  const double by_work = 1e3 * shape.batch_work / work_for_each_multiprocessor(device, kind, 1);
  const size_t by_room =
      std::min(kMaxJobs, kBatchBytes / scratch_bytes(kind.params, kind.operation));
  const size_t limit = std::min(static_cast<size_t>(by_work) + 1, by_room / kind.copies());
  if (kind.operation == Operation::keygen || pinned) return limit;
  return std::min({limit, kMostCopiedBodies, kBodyBytes / kind.params.body_bytes()});
}

bool Slot::is_brief(const GpuInfo& device, const BatchKind& kind, size_t count) {
  if (kind.operation == Operation::verify) return count <= kMostSpunVerifications;
  return work_for_each_multiprocessor(device, kind, count) < kSpinWork;
}

void* Slot::spare() const { return scratch_.get() + kScratchBytes - kSpareBytes; }

void Slot::run(const BatchKind& kind, size_t count, Haste haste) {
  Batch batch = describe(kind.params, kind.operation);
  batch.count = static_cast<uint32_t>(count);
  batch.copies = kind.copies();
  batch.urgent = haste.awaited;
  batch.express = haste.prompt && work_for_each_multiprocessor(device_, kind, count) < kExpressWork;
  batch.staged = &staged(0);
  batch.results = reinterpret_cast<JobResult*>(results_.get());
  batch.checks = reinterpret_cast<JobCheck*>(checks_.get());
  batch.jobs = reinterpret_cast<DeviceJob*>(scratch_.get());
  // A result that no kernel wrote must not pass for the previous batch's.
  std::memset(batch.results, 0, count * sizeof(JobResult));
  if (kind.checked) std::memset(batch.checks, 0, count * sizeof(JobCheck));
  const bool brief = is_brief(device_, kind, count);
  cudaEvent_t done = brief ? spin_event_.get() : sleep_event_.get();
  try {
    size_t secret_bytes = 0;
    if (kind.operation == Operation::verify) {
      launch_verification(batch);
    } else {
      secret_bytes = launch_building(batch);
    }
    check(cudaGetLastError());
    check(cudaEventRecord(done, stream_.get()));
    if (secret_bytes != 0) check(cudaMemsetAsync(scratch_.get(), 0, secret_bytes, stream_.get()));
    check(brief ? poll(done) : cudaEventSynchronize(done));
  } catch (const std::exception&) {
    cudaMemsetAsync(scratch_.get(), 0, kScratchBytes, stream_.get());
    cudaStreamSynchronize(stream_.get());
    wipe_staged(count * kind.copies());
    wipe(bodies_.get(), kBodyBytes);
    throw;
  }
  wipe_staged(count * kind.copies());
}

// Bodies that lie side by side go by the copy engine, so that no block waits for the bus. Buffers
// are further apart than the gap that is allowed here, so a copy never spans two.
void Slot::send_neighbours(const Batch& batch) {
  const size_t size = batch.params.body_bytes();
  const auto address = [&](size_t i) { return reinterpret_cast<uintptr_t>(staged(i).body); };
  for (size_t first = 0, end = 1; first < batch.count; first = end++) {
    while (end < batch.count && address(end) - address(end - 1) - size <= kBusLine) ++end;
    if (end - first < kFewestSent) continue;
    const uint8_t* from = staged(first).body;
    uint8_t* to = batch.fetched + first * batch.fetched_bytes();
    check(cudaMemcpyAsync(to, from, staged(end - 1).body + size - from, cudaMemcpyHostToDevice,
                          stream_.get()));
    for (size_t i = first; i < end; ++i) staged(i).body = to + (staged(i).body - from);
  }
}

void Slot::launch_verification(Batch& batch) {
  const SuiteKernels kernels = kernels_for(batch.params);
  batch.fetched = scratch_.get() + aligned(batch.count * sizeof(DeviceJob));
  send_neighbours(batch);
  kernels.prepare(batch, stream_.get());
  const uint32_t blocks = std::max(1U, device_.multiprocessors / shape_.verify_spread);
  kernels.verify(
      batch, std::min((batch.count + blocks - 1) / blocks, most_verified_by_block(batch.params.n)),
      stream_.get());
}

// Returns how much of the scratch memory, from its start, holds secrets.
size_t Slot::launch_building(Batch& batch) {
  const Params& params = batch.params;
  for (size_t i = 0; i < batch.count; ++i) {
    batch.built_layers = std::max(batch.built_layers, staged(i).built_layers);
  }
  const size_t copies = size_t{batch.count} * batch.copies;
  size_t used = aligned(copies * sizeof(DeviceJob));
  const auto bytes = [&](size_t nodes_per_job) { return copies * nodes_per_job * params.n; };
  const auto reserve = [&](size_t nodes_per_job) {
    uint8_t* start = scratch_.get() + used;
    used += aligned(bytes(nodes_per_job));
    return reinterpret_cast<uint32_t*>(start);
  };
  batch.trace = reserve(batch.trace_nodes());
  batch.fors_body = reserve(batch.fors_body_nodes());
  const size_t secret_bytes = used;
  batch.chain_ends = reserve(batch.chain_end_nodes());
  batch.trees = reserve(batch.tree_nodes());
  batch.fors_nodes = reserve(batch.fors_middle_nodes());
  batch.fors_roots = reserve(batch.fors_root_nodes());
  batch.bodies = reinterpret_cast<uint32_t*>(bodies_.get());

  if (batch.count <= kMostReplayedJobs && !kHasTestHooks) {
    replay(batch);
  } else {
    launch_stages(batch);
  }
  return secret_bytes;
}

void Slot::launch_stages(const Batch& batch) {
  const SuiteKernels kernels = kernels_for(batch.params);
  cudaStream_t stream = stream_.get();
  const auto fault_point = [&](FaultSite site, uint32_t* words, size_t nodes_per_job) {
    device_fault_point(site, words, nodes_per_job * batch.count * batch.copies * batch.params.n,
                       stream);
  };
  DeviceJob* const some_copies[] = {batch.jobs, batch.jobs + (batch.copies - 1) * batch.count};
  kernels.prepare(batch, stream);
  for (DeviceJob* job : some_copies) {
    device_fault_point(FaultSite::key, job->key.seed, sizeof job->key.seed, stream);
    device_fault_point(FaultSite::key, job->key.secret, batch.params.n, stream);
    device_fault_point(FaultSite::position, &job->bottom.tree, sizeof job->bottom.tree, stream);
    device_fault_point(FaultSite::position, job->staged.input.digest,
                       batch.params.fors_digest_bytes(), stream);
  }
  kernels.hash_leaves(batch, stream);
  fault_point(FaultSite::fors, batch.fors_nodes, batch.fors_middle_nodes());
  fault_point(FaultSite::wots, batch.chain_ends, batch.chain_end_nodes());
  kernels.build_trees(batch, stream);
  fault_point(FaultSite::tree, batch.trees, batch.tree_nodes());
  fault_point(FaultSite::body, batch.trace, batch.trace_nodes());
  fault_point(FaultSite::body, batch.fors_body, batch.fors_body_nodes());
  for (DeviceJob* job : some_copies)
    device_fault_point(FaultSite::root, job->fors_public_key, batch.params.n, stream);
  const StagedJob& first = staged(0);
  for (uint32_t layer = 0; layer < batch.params.layers && batch.signing; ++layer) {
    if (first.builds_whole(layer)) continue;
    const size_t nodes = batch.params.nodes_from(first.lowest_cached_height(layer));
    device_fault_point(FaultSite::cache, first.cache[batch.params.layers - 1 - layer],
                       nodes * batch.params.n, stream);
  }
  kernels.assemble(batch, stream);
}

// A graph takes microseconds off the gaps between kernels, which only a few jobs notice.
void Slot::replay(const Batch& batch) {
  const Params& params = batch.params;
  const GraphKey key{params.suite(),    params.layers, params.tree_height, params.fors_height,
                     params.fors_trees, batch.signing, batch.built_layers, batch.count,
                     batch.urgent,      batch.copies,  batch.express};
  if (graphs_.size() == kMostGraphs && !graphs_.contains(key)) {
    if (++graph_misses_ % kMissesBeforeRenewal != 0) {
      launch_stages(batch);
      return;
    }
    forget_graphs();
  }
  GraphExec& recorded = graphs_[key];
  if (!recorded) recorded = record_graph(stream_.get(), [&] { launch_stages(batch); });
  check(cudaGraphLaunch(recorded.get(), stream_.get()));
}

}  // namespace hashgrove::gpu
