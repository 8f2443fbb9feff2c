// The module's edge: finding the cards, and one back end over all their queues.

#include <cstdio>

#include "kernels/host/card_queue.h"
#include "kernels/host/pinned_pages.h"

namespace hashgrove::gpu {
namespace {

constexpr const char* kAbandoned = "the process is exiting";

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(std::span<const GpuInfo> devices) : pinned_(devices) {}

  void add(std::unique_ptr<CardQueue> card) { cards_.push_back(std::move(card)); }

  // Each run of jobs goes to the card with the least to do. The replicas of a checked job arrive
  // together, and go to different cards.
  void submit(Jobs jobs) noexcept override {
    if (cards_.size() == 1) {
      cards_[0]->submit(jobs);
      return;
    }
    const size_t share = std::min<size_t>(kLongestRun, jobs.size() / cards_.size() + 1);
    size_t previous_card = 0;
    uint8_t previous_replica = 0;
    while (!jobs.empty()) {
      const uint8_t replica = jobs[0]->replica;
      size_t run = 1;
      while (run < std::min(share, jobs.size()) && jobs[run]->replica == replica) ++run;
      const size_t card =
          replica > previous_replica ? (previous_card + 1) % cards_.size() : idlest();
      cards_[card]->submit(jobs.first(run));
      jobs = jobs.subspan(run);
      previous_card = card;
      previous_replica = replica;
    }
  }

  void stop() noexcept override {
    for (const auto& card : cards_) card->stop();
    pinned_.close();
  }

  bool pin(std::span<uint8_t> pages) noexcept override { return pinned_.pin(pages); }
  void unpin(std::span<uint8_t> pages) noexcept override { pinned_.unpin(pages.data()); }

  void clear_cache() noexcept override {
    for (const auto& card : cards_) card->clear_cache();
  }

  BackendStats stats() const noexcept override {
    BackendStats total;
    for (const auto& card : cards_) total += card->stats();
    return total;
  }

 private:
  static constexpr size_t kLongestRun = 256;

  size_t idlest() const {
    size_t best = 0;
    for (size_t i = 1; i < cards_.size(); ++i) {
      if (cards_[i]->load() < cards_[best]->load()) best = i;
    }
    return best;
  }

  std::vector<std::unique_ptr<CardQueue>> cards_;
  PinnedPages pinned_;
};

template <class Body>
const char* guarded(Body body) noexcept {
  try {
    return body();
  } catch (const CudaError& error) {
    return error.what();
  } catch (const std::exception&) {
    return "no memory or no thread for the GPU back end";
  }
}

const char* list(GpuInfo (&devices)[GpuModule::kMaxDevices], size_t& count,
                 StartCheckpoint proceed) noexcept {
  return guarded([&]() -> const char* {
    int found = 0;
    const cudaError_t result = cudaGetDeviceCount(&found);
    if (!proceed()) return kAbandoned;
    check(result);
    count = std::min<size_t>(found, GpuModule::kMaxDevices);
    for (size_t i = 0; i < count; ++i) {
      cudaDeviceProp properties{};
      check(cudaGetDeviceProperties(&properties, static_cast<int>(i)));
      devices[i] = {static_cast<int>(i),
                    {},
                    properties.major,
                    properties.minor,
                    properties.multiProcessorCount,
                    properties.totalGlobalMem};
      std::snprintf(devices[i].name, sizeof devices[i].name, "%.95s", properties.name);
    }
    return nullptr;
  });
}

const char* open(const GpuOptions& options, Backend*& backend, StartCheckpoint proceed) noexcept {
  return guarded([&]() -> const char* {
    auto cuda = std::make_unique<CudaBackend>(options.devices);
    for (const GpuInfo& device : options.devices) {
      cuda->add(std::make_unique<CardQueue>(device, options.shape,
                                            options.cache_bytes / options.devices.size()));
      if (!proceed()) return kAbandoned;
    }
    backend = cuda.release();
    return nullptr;
  });
}

const char* hash_rate(const GpuInfo& device, Family family, bool sha512, double& rate) noexcept {
  return guarded([&]() -> const char* {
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
    return nullptr;
  });
}

}  // namespace
}  // namespace hashgrove::gpu

extern "C" [[gnu::visibility("default")]] const hashgrove::GpuModule hashgrove_gpu_module = {
    hashgrove::GpuModule::kVersion, hashgrove::gpu::list, hashgrove::gpu::open,
    hashgrove::gpu::hash_rate};
