// The card's memory for cached layers. Any thread may let go of a layer, a host's too, so its
// memory then waits for one of ours to free it.
#pragma once

#include <list>
#include <mutex>

#include "kernels/host/cuda_handles.h"

namespace hashgrove::gpu {

// It makes no CUDA call as it ends: what was not freed by then is left to the driver.
class LayerMemory {
 public:
  // On the current device. Null if that is full.
  std::shared_ptr<void> allocate(size_t bytes) {
    free_dropped();
    Blocks block(1);
    if (cudaMalloc(&block.front(), bytes) != cudaSuccess) {
      cudaGetLastError();
      return nullptr;
    }
    const auto place = block.begin();
    {
      const std::lock_guard lock(mutex_);
      used_.splice(used_.end(), block);
    }
    return {*place, [this, place](void*) {
              const std::lock_guard lock(mutex_);
              dropped_.splice(dropped_.end(), used_, place);
              has_dropped_ = true;
            }};
  }

  bool has_dropped() const { return has_dropped_; }

  void free_dropped() noexcept {
    Blocks blocks;
    {
      const std::lock_guard lock(mutex_);
      blocks.swap(dropped_);
      has_dropped_ = false;
    }
    for (void* block : blocks) cudaFree(block);
  }

 private:
  using Blocks = std::list<void*>;  // moving one between lists cannot fail

  std::mutex mutex_;
  Blocks used_;
  Blocks dropped_;
  std::atomic<bool> has_dropped_{false};
};

}  // namespace hashgrove::gpu
