// Loads the CUDA module and starts it on a thread of its own, so that nobody waits for CUDA who
// could use the CPU. As a back end, it holds jobs until the start has ended.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "cpu/core/contract/job_queue.h"
#include "cpu/core/contract/threads.h"
#include "provider/config/profile.h"

namespace hashgrove {

struct GpuSurvey {
  const GpuModule* module = nullptr;
  std::vector<GpuInfo> devices;  // those that the settings select
  const char* problem = nullptr;
};

// Loads the module and lists the cards. It takes as long as the driver does to start.
GpuSurvey survey_gpus(const Settings& settings);

class GpuLauncher final : public Backend {
 public:
  GpuLauncher(const Settings& settings, unsigned cpu_threads);
  ~GpuLauncher() override;

  void start() noexcept;
  bool ready() const { return state_ == State::ready; }
  // Only once ready.
  const Profile& profile() const { return profile_; }
  // "idle", "starting", "ready", or why the GPU is out of service.
  const char* describe() const;
  void take_out_of_service(const char* reason) noexcept;

  void submit(Jobs jobs) noexcept override;
  void stop() noexcept override;
  void clear_cache() noexcept override;
  bool pin(std::span<uint8_t> pages) noexcept override { return ready() && backend_->pin(pages); }
  void unpin(std::span<uint8_t> pages) noexcept override { backend_->unpin(pages); }
  BackendStats stats() const noexcept override;

 private:
  enum class State : uint8_t { idle, starting, ready, failed };

  void launch() noexcept;
  const char* open();
  void settle(const char* problem) noexcept;

  const Settings& settings_;
  const unsigned cpu_threads_;
  Profile profile_;
  std::unique_ptr<Backend> backend_;
  std::atomic<State> state_{State::idle};
  std::atomic<const char*> problem_{nullptr};
  std::mutex mutex_;
  JobQueue held_;
  bool enrolled_ = false;
  Thread starter_;
};

}  // namespace hashgrove
