// Loads the CUDA module and starts it on a thread of its own, so that nobody waits for CUDA who
// could use the CPU. As a back end, it holds jobs until the start has ended.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "provider/config/profile.h"

namespace hashgrove {

struct GpuSurvey {
  const GpuModule* module = nullptr;
  std::vector<GpuInfo> devices;  // those that the settings select
  GpuProblem problem;
};

// Loads the module and lists the cards. It takes as long as the driver does to start, and it calls
// CUDA on this thread.
GpuSurvey survey_gpus(const Settings& settings);

class GpuLauncher final : public Backend {
 public:
  GpuLauncher(const Settings& settings, unsigned cpu_threads);
  ~GpuLauncher() override;

  // Cheap enough to call for each job. A start that a shortage stopped is made again after a while.
  void start() noexcept;
  bool starting() const { return state_ == State::starting; }
  // It has started, and not every card is lost.
  bool ready() const { return started() && !backend_->problem().is_lasting(); }
  // False if nothing was found to start, which is known without opening a file.
  bool may_exist() const { return may_exist_; }
  // Only once ready.
  const Profile& profile() const { return profile_; }
  // "idle", "starting", "ready", or why the GPU is out of service.
  const char* describe() const;
  // Once started, why one of the survey's devices is out of service, or null.
  const char* card_problem(size_t index) const;
  GpuHealth& health() const { return link_->health; }

  void submit(Jobs jobs) noexcept override;
  void drop_cancelled() noexcept override;
  // It does not wait for a start.
  void stop() noexcept override;
  void clear_cache() noexcept override;
  bool pin(std::span<uint8_t> pages) noexcept override { return ready() && backend_->pin(pages); }
  void unpin(std::span<uint8_t> pages) noexcept override { backend_->unpin(pages); }
  BackendStats stats() const noexcept override;

 private:
  enum class State : uint8_t { idle, starting, started, failed };
  struct Outcome;
  // How a start finds the launcher, which it may outlive.
  struct Link {
    std::mutex mutex;
    GpuLauncher* launcher;
    GpuHealth health;
  };

  bool started() const { return state_ == State::started; }
  static Outcome open(const Settings& settings, unsigned cpu_threads, GpuHealth& health) noexcept;
  GpuProblem request_start() noexcept;
  void settle(Outcome& outcome) noexcept;
  void fail(GpuProblem problem) noexcept;

  const Settings& settings_;
  const unsigned cpu_threads_;
  const bool has_driver_;
  const bool may_exist_;
  const std::shared_ptr<Link> link_;
  Profile profile_;
  std::unique_ptr<GpuBackend> backend_;
  std::atomic<State> state_{State::idle};
  std::atomic<const char*> problem_{nullptr};
  std::atomic<bool> enrolled_{false};
  std::mutex mutex_;
  JobQueue held_;
  Backoff next_start_;
};

}  // namespace hashgrove
