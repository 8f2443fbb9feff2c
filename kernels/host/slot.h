// A stream with the buffers for one batch. One thread uses it at a time.
#pragma once

#include <array>
#include <cstring>
#include <map>
#include <span>

#include "cpu/core/contract/gpu_module.h"
#include "cpu/core/hash/secret.h"
#include "kernels/device/batch.h"
#include "kernels/host/cuda_handles.h"

namespace hashgrove::gpu {

// What a batch's jobs have in common. A tree job counts as key generation.
struct BatchKind {
  const Params& params;
  Operation operation;
  bool checked;

  static BatchKind of(const Job& job) {
    return {*job.params, job.operation, job.checked && job.operation != Operation::verify};
  }
  uint32_t copies() const { return checked ? 2 : 1; }
};

// How much a batch's callers mind waiting.
struct Haste {
  bool prompt = false;   // if it is small, it overtakes those that are running
  bool awaited = false;  // it leaves room on the card for others' short stages
};

class Slot {
 public:
  static constexpr size_t kMaxJobs = 2048;
  static constexpr size_t kSpareBytes = 1024;

  // Allocates on the calling thread's current device.
  Slot(const GpuInfo& device, LaunchShape shape);

  // The size of a full batch. Pinned bodies take no room.
  static size_t batch_limit(const GpuInfo& device, LaunchShape shape, const BatchKind& kind,
                            bool pinned = false);

  // Whether a thread does better to spin for such a batch than to sleep.
  static bool is_brief(const GpuInfo& device, const BatchKind& kind, size_t count);

  StagedJob& staged(size_t index) { return reinterpret_cast<StagedJob*>(staged_.get())[index]; }
  // Stages the second copy of one of `count` jobs. It has its own reading of the input.
  void stage_again(size_t index, size_t count, const JobInput& input) {
    (staged(count + index) = staged(index)).input = input;
  }
  void wipe_staged(size_t count) { wipe(staged_.get(), count * sizeof(StagedJob)); }
  const JobResult& result(size_t index) const {
    return reinterpret_cast<const JobResult*>(results_.get())[index];
  }
  const JobCheck& check_of(size_t index) const {
    return reinterpret_cast<const JobCheck*>(checks_.get())[index];
  }
  uint8_t* body(const Params& params, size_t index) {
    return bodies_.get() + index * params.body_bytes();
  }

  // Whether the highest tree that a job reached has this root.
  bool reached(size_t index, const Params& params, const uint8_t* root) const {
    return std::memcmp(result(index).root, root, params.n) == 0;
  }
  // Whether the copies of a checked job had different roots.
  bool roots_differ(size_t index, const Params& params) const {
    const JobCheck& check = check_of(index);
    return check.roots_agree != 1 ||
           !reached(index, params, reinterpret_cast<const uint8_t*>(check.result.root));
  }
  // kSpareBytes on the card that no batch uses.
  void* spare() const;

  // Runs the first `count` staged jobs, waits for them, and wipes their secrets.
  void run(const BatchKind& kind, size_t count, Haste haste = {});

  void forget_graphs() { graphs_.clear(); }

 private:
  using GraphKey = std::array<uint32_t, 11>;

  void send_neighbours(const Batch& batch);
  void launch_verification(Batch& batch);
  size_t launch_building(Batch& batch);
  void launch_stages(const Batch& batch);
  void replay(const Batch& batch);

  const GpuInfo device_;
  const LaunchShape shape_;
  PinnedMemory staged_;
  PinnedMemory results_;
  PinnedMemory checks_;
  PinnedMemory bodies_;
  DeviceMemory scratch_;
  Stream stream_;
  Event spin_event_;
  Event sleep_event_;
  std::map<GraphKey, GraphExec> graphs_;
  uint32_t graph_misses_ = 0;
};

}  // namespace hashgrove::gpu
