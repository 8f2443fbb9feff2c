// The module's edge: finding the cards, opening them and timing them.

#include <cstdio>

#include "kernels/host/card_set.h"
#include "kernels/tall/tall_card.h"

namespace hashgrove::gpu {
namespace {

GpuProblem list(GpuInfo (&devices)[GpuModule::kMaxDevices], size_t& count,
                StartCheckpoint proceed) noexcept {
  return guarded([&]() -> GpuProblem {
    int found = 0;
    const cudaError_t result = cudaGetDeviceCount(&found);
    if (!proceed()) return kGpuStopped;
    check(result);
    count = 0;
    GpuProblem problem;
    for (int number = 0; number < std::min<int>(found, GpuModule::kMaxDevices); ++number) {
      cudaDeviceProp properties{};
      if (const cudaError_t error = cudaGetDeviceProperties(&properties, number)) {
        cudaGetLastError();
        problem = CudaError(error).problem();
        continue;
      }
      GpuInfo& device = devices[count++];
      device = {number,
                {},
                properties.major,
                properties.minor,
                properties.multiProcessorCount,
                properties.totalGlobalMem};
      std::snprintf(device.name, sizeof device.name, "%.95s", properties.name);
    }
    return count == 0 ? problem : GpuProblem{};
  });
}

GpuProblem open(const GpuOptions& options, GpuBackend*& backend, StartCheckpoint proceed) noexcept {
  return guarded([&]() -> GpuProblem {
    auto cards = std::make_unique<CardSet>(options);
    if (const GpuProblem problem = cards->open(proceed)) return problem;
    backend = cards.release();
    return {};
  });
}

GpuProblem hash_rate(const GpuInfo& device, Family family, bool sha512, double& rate) noexcept {
  return guarded([&]() -> GpuProblem {
    constexpr uint32_t kThreads = 128;
    constexpr uint32_t kSteps = 240;
    const uint32_t blocks = 96 * device.multiprocessors;
    check(cudaSetDevice(device.number));
    const DeviceMemory sink = allocate_device(2 * sizeof(KeyState));
    check(cudaMemset(sink.get(), 0x5a, 2 * sizeof(KeyState)));
    rate = 0;
    for (int run = 0; run < 3; ++run) {
      const Clock::time_point start = Clock::now();
      launch_hash_loop(family, sha512, blocks, kThreads, kSteps,
                       reinterpret_cast<uint32_t*>(sink.get()));
      check(cudaGetLastError());
      check(cudaStreamSynchronize(nullptr));
      const std::chrono::duration<double> time = Clock::now() - start;
      rate = std::max(rate, 1.0 * blocks * kThreads * kSteps / time.count());
    }
    return {};
  });
}

}  // namespace
}  // namespace hashgrove::gpu

extern "C" [[gnu::visibility("default")]] const hashgrove::GpuModule hashgrove_gpu_module = {
    hashgrove::GpuModule::kVersion, hashgrove::gpu::list, hashgrove::gpu::open,
    hashgrove::gpu::hash_rate, hashgrove::tall::build_on_card};
