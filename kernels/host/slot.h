// A stream with the buffers for one batch. One thread uses it at a time.
#pragma once

#include <array>
#include <cstring>
#include <map>
#include <span>

#include "cpu/core/contract/gpu_module.h"
#include "kernels/device/batch.h"
#include "kernels/host/cuda_handles.h"

namespace hashgrove::gpu {

class Slot {
 public:
  static constexpr size_t kMaxJobs = 2048;
  static constexpr size_t kSpareBytes = 1024;

  // Allocates on the calling thread's current device.
  Slot(const GpuInfo& device, LaunchShape shape);

  // The size of a full batch. A tree job counts as key generation. Pinned bodies take no room.
  static size_t batch_limit(const GpuInfo& device, LaunchShape shape, const Params& params,
                            Operation operation, bool pinned = false);

  // Whether a thread does better to spin for such a batch than to sleep.
  static bool is_brief(const GpuInfo& device, const Params& params, Operation operation,
                       size_t count);

  StagedJob& staged(size_t index) { return reinterpret_cast<StagedJob*>(staged_.get())[index]; }
  const JobResult& result(size_t index) const {
    return reinterpret_cast<const JobResult*>(results_.get())[index];
  }
  uint8_t* body(const Params& params, size_t index) {
    return bodies_.get() + index * params.body_bytes();
  }

  // Whether the highest tree that a job reached has this root.
  bool reached(size_t index, const Params& params, const uint8_t* root) const {
    return std::memcmp(result(index).root, root, params.n) == 0;
  }
  // kSpareBytes on the card that no batch uses.
  void* spare() const;

  // Runs the first `count` staged jobs, waits for them, and wipes their secrets.
  void run(const Params& params, Operation operation, size_t count, bool urgent = false);

  void forget_graphs() { graphs_.clear(); }

 private:
  using GraphKey = std::array<uint32_t, 9>;

  void send_neighbours(const Batch& batch);
  void launch_verification(Batch& batch);
  size_t launch_building(Batch& batch);
  void launch_stages(const Batch& batch);
  void replay(const Batch& batch);

  const GpuInfo device_;
  const LaunchShape shape_;
  PinnedMemory staged_;
  PinnedMemory results_;
  PinnedMemory bodies_;
  DeviceMemory scratch_;
  Stream stream_;
  Event spin_event_;
  Event sleep_event_;
  std::map<GraphKey, GraphExec> graphs_;
  uint32_t graph_misses_ = 0;
};

}  // namespace hashgrove::gpu
