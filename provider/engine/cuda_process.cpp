#include "provider/engine/cuda_process.h"

#include <unistd.h>

namespace hashgrove {
namespace {

// A start is abandoned at its next step, but one step can take a driver many seconds.
constexpr std::chrono::milliseconds kLongestExitDelay{500};

std::atomic<pid_t> cuda_owner{0};
std::atomic<bool> exiting{false};

}  // namespace

CudaProcess::CudaProcess()
    : starter_("hashgrove-start", 1, starts_mutex_, [this](Lock& lock) { run_starts(lock); }) {}

bool CudaProcess::claim() {
  pid_t first = 0;
  return cuda_owner.compare_exchange_strong(first, getpid()) || first == getpid();
}

CudaProcess& CudaProcess::get() {
  static auto* const process = new CudaProcess;
  return *process;
}

bool CudaProcess::checkpoint() noexcept { return !exiting && std::atexit(stop_all) == 0; }

void CudaProcess::enrol(Backend* user) {
  const std::lock_guard lock(users_mutex_);
  users_.push_back(user);
}

void CudaProcess::withdraw(Backend* user) {
  const std::lock_guard lock(users_mutex_);
  std::erase(users_, user);
}

void CudaProcess::start_later(std::function<void()> start) {
  const Lock lock(starts_mutex_);
  starts_.push_back(std::move(start));
  if (starter_.rouse()) return;
  starts_.pop_back();
  throw std::system_error(EAGAIN, std::generic_category(), "starting a thread");
}

void CudaProcess::run_starts(Lock& lock) noexcept {
  for (; !starts_.empty(); starts_.pop_front()) {
    const std::function<void()>& start = starts_.front();
    lock.unlock();
    start();
    lock.lock();
  }
  starts_ended_.notify_all();
}

void CudaProcess::stop_all() {
  if (cuda_owner != getpid() || exiting.exchange(true)) return;
  CudaProcess& process = get();
  Lock lock(process.users_mutex_);
  for (Backend* user : process.users_) user->stop();
  lock.unlock();
  lock = Lock(process.starts_mutex_);
  if (process.starts_ended_.wait_for(lock, kLongestExitDelay,
                                     [&] { return process.starts_.empty(); }))
    process.starter_.stop(lock);
}

}  // namespace hashgrove
