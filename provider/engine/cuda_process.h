// CUDA belongs to the process, not to a library context. It must not be in use while its own exit
// handlers run, and it is of no use after a fork.
#pragma once

#include <deque>
#include <vector>

#include "cpu/core/contract/gpu_health.h"
#include "cpu/core/contract/job.h"
#include "cpu/core/contract/workers.h"

namespace hashgrove {

class CudaProcess {
 public:
  static constexpr GpuProblem kForked =
      GpuProblem::lasting("CUDA was started before this process forked");

  // False in a child of the process that first called this. Such a child must not call get().
  static bool claim();
  static CudaProcess& get();

  // A StartCheckpoint. Exit handlers run last in, first out, so ours is registered again after each
  // of CUDA's.
  static bool checkpoint() noexcept;

  // A user is stopped when the process exits.
  void enrol(Backend* user);
  void withdraw(Backend* user);

  // Runs `start` on a thread that no user has to wait for. Throws if there is none.
  void start_later(std::function<void()> start);

 private:
  CudaProcess();
  void run_starts(Lock& lock) noexcept;
  static void stop_all();

  std::mutex users_mutex_;
  std::vector<Backend*> users_;

  std::mutex starts_mutex_;
  std::deque<std::function<void()>> starts_;
  std::condition_variable starts_ended_;
  Workers starter_;
};

}  // namespace hashgrove
