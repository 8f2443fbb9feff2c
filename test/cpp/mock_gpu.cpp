// A CUDA module that computes on the CPU, and misbehaves as HG_MOCK_GPU says.

#include <cstdlib>

#include "cpu/core/contract/gpu_module.h"
#include "cpu/cpu_backend.h"

// In the mode held-start, the start lasts until a test sets this.
extern "C" {
[[gnu::visibility("default")]] std::atomic<bool> mock_gpu_may_start{false};
}

namespace hashgrove {
namespace {

bool mode_is(std::string_view name) {
  const char* mode = secure_getenv("HG_MOCK_GPU");
  return mode != nullptr && mode == name;
}

class MockBackend final : public Backend {
 public:
  void submit(Jobs jobs) noexcept override {
    for (Job* const& job : jobs) {
      if (fails_ && set_index(*job->params) != kSetCount) {
        job->finish(Status::unavailable, "unspecified launch failure");
        continue;
      }
      if (miscounts_) job->input.digest[0] ^= 1;
      if (job->pinned) ++pinned_jobs_;
      cpu_.submit({&job, 1});
    }
  }
  void stop() noexcept override { cpu_.stop(); }
  bool pin(std::span<uint8_t>) noexcept override { return !mode_is("no-pinning"); }
  BackendStats stats() const noexcept override { return {.pinned_jobs = pinned_jobs_}; }

 private:
  bool fails_ = mode_is("failed-launch");
  bool miscounts_ = mode_is("wrong-answers");
  std::atomic<uint64_t> pinned_jobs_{0};
  cpu::CpuBackend cpu_{{*cpu::find_isa("auto")}};
};

const char* list(GpuInfo (&devices)[GpuModule::kMaxDevices], size_t& count,
                 StartCheckpoint proceed) noexcept {
  if (mode_is("slow-start")) std::this_thread::sleep_for(std::chrono::milliseconds(700));
  while (mode_is("held-start") && !mock_gpu_may_start) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  devices[0] = {0, "Mock GPU", 9, 0, 4, size_t{1} << 30};
  count = 1;
  return proceed() ? nullptr : "the process is exiting";
}

const char* open(const GpuOptions&, Backend*& backend, StartCheckpoint) noexcept {
  try {
    backend = mode_is("no-memory") ? nullptr : new MockBackend;
  } catch (const std::exception&) {
    backend = nullptr;
  }
  return backend == nullptr ? "the GPU is out of memory" : nullptr;
}

const char* hash_rate(const GpuInfo&, Family, bool, double&) noexcept {
  return "a mock has no rate";
}

}  // namespace
}  // namespace hashgrove

extern "C" [[gnu::visibility("default")]] const hashgrove::GpuModule hashgrove_gpu_module = {
    hashgrove::GpuModule::kVersion, hashgrove::list, hashgrove::open, hashgrove::hash_rate};
