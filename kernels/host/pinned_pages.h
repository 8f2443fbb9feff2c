// Callers' memory that every card reads in place.
#pragma once

#include <mutex>
#include <set>

#include "cpu/core/contract/gpu_module.h"
#include "kernels/host/cuda_handles.h"

namespace hashgrove::gpu {

class PinnedPages {
 public:
  explicit PinnedPages(std::span<const GpuInfo> devices) : device_(devices[0].number) {
    for (const GpuInfo& device : devices) {
      int same_address = 0;
      check(cudaDeviceGetAttribute(&same_address, cudaDevAttrCanUseHostPointerForRegisteredMem,
                                   device.number));
      usable_ = usable_ && same_address != 0;
    }
  }

  bool pin(std::span<uint8_t> pages) noexcept {
    const std::lock_guard lock(mutex_);
    if (!usable_) return false;
    try {
      starts_.insert(pages.data());
    } catch (const std::bad_alloc&) {
      return false;
    }
    cudaError_t result = cudaErrorUnknown;
    on_device(device_, [&] {
      result = cudaHostRegister(pages.data(), pages.size(),
                                cudaHostRegisterPortable | cudaHostRegisterMapped);
    });
    if (result != cudaSuccess) starts_.erase(pages.data());
    return result == cudaSuccess;
  }

  void unpin(uint8_t* start) noexcept {
    const std::lock_guard lock(mutex_);
    if (starts_.erase(start) != 0) unregister(start);
  }

  // From here on nothing calls CUDA, which may be shutting down.
  void close() noexcept {
    const std::lock_guard lock(mutex_);
    usable_ = false;
    for (uint8_t* start : starts_) unregister(start);
    starts_.clear();
  }

 private:
  void unregister(uint8_t* start) const {
    on_device(device_, [start] { cudaHostUnregister(start); });
  }

  const int device_;
  std::mutex mutex_;
  std::set<uint8_t*> starts_;
  bool usable_ = true;
};

}  // namespace hashgrove::gpu
