// Callers' memory that every card reads in place.
#pragma once

#include <map>
#include <mutex>

#include "cpu/core/contract/gpu_module.h"
#include "kernels/host/cuda_handles.h"

namespace hashgrove::gpu {

class PinnedPages {
 public:
  // It calls CUDA on this thread. A card that does not answer gets no jobs either.
  explicit PinnedPages(std::span<const GpuInfo> devices) {
    for (const GpuInfo& device : devices) {
      int same_address = 1;
      if (cudaDeviceGetAttribute(&same_address, cudaDevAttrCanUseHostPointerForRegisteredMem,
                                 device.number) != cudaSuccess) {
        cudaGetLastError();
      }
      usable_ = usable_ && same_address != 0;
    }
  }

  // Through any card that is in service.
  bool pin(std::span<uint8_t> pages, int device) noexcept {
    const std::lock_guard lock(mutex_);
    if (!usable_) return false;
    try {
      devices_[pages.data()] = device;
    } catch (const std::bad_alloc&) {
      return false;
    }
    cudaError_t result = cudaErrorUnknown;
    on_device(device, [&] {
      result = cudaHostRegister(pages.data(), pages.size(),
                                cudaHostRegisterPortable | cudaHostRegisterMapped);
    });
    if (result != cudaSuccess) devices_.erase(pages.data());
    return result == cudaSuccess;
  }

  void unpin(uint8_t* start) noexcept {
    const std::lock_guard lock(mutex_);
    if (const auto entry = devices_.extract(start)) unregister(start, entry.mapped());
  }

  // From here on nothing calls CUDA, which may be shutting down.
  void close() noexcept {
    const std::lock_guard lock(mutex_);
    usable_ = false;
    for (const auto& [start, device] : devices_) unregister(start, device);
    devices_.clear();
  }

 private:
  // With no thread the pages stay locked, and CUDA declines others at their address.
  static void unregister(uint8_t* start, int device) {
    on_device(device, [start] { cudaHostUnregister(start); });
  }

  std::mutex mutex_;
  std::map<uint8_t*, int> devices_;  // by the pages' start
  bool usable_ = true;
};

}  // namespace hashgrove::gpu
