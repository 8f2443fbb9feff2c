// A session's finished jobs, on their way from a back end's thread to the session's.
#pragma once

#include <mutex>

#include "cpu/core/contract/job_queue.h"
#include "provider/base/wakeup.h"

namespace hashgrove::service {

class Mailbox {
 public:
  // The completion function of a job whose owner is a mailbox.
  static void receive(Job& job) noexcept {
    auto& mailbox = *static_cast<Mailbox*>(job.owner);
    const std::lock_guard lock(mailbox.mutex_);
    mailbox.jobs_.push(job);
    if (std::exchange(mailbox.awaited_, false)) mailbox.wakeup_.signal();
  }

  // Has the next job make the descriptor readable, until clear(). False if one is there already.
  bool await() {
    const std::lock_guard lock(mutex_);
    return awaited_ = jobs_.empty();
  }
  int descriptor() const { return wakeup_.descriptor(); }
  void clear() const { wakeup_.clear(); }

  JobList take_all() {
    const std::lock_guard lock(mutex_);
    awaited_ = false;
    return std::exchange(jobs_, {});
  }

 private:
  std::mutex mutex_;
  JobList jobs_;
  bool awaited_ = false;
  Wakeup wakeup_;
};

}  // namespace hashgrove::service
