#include "cpu/threads/thread_pool.h"

#include <algorithm>
#include <utility>

#include "cpu/threads/machine.h"

namespace hashgrove::cpu {
namespace {

using namespace std::chrono_literals;

// Long enough to span the gap between the phases of one signature.
constexpr auto kLinger = 150us;
constexpr auto kSpareCpusLifetime = 1ms;

}  // namespace

ThreadPool::ThreadPool(unsigned threads, bool considerate, std::function<void()> drain)
    : threads_(threads), considerate_(considerate), drain_(std::move(drain)) {
  workers_.reserve(threads);
}

bool ThreadPool::request_drain(size_t count) noexcept {
  const Lock lock(mutex_);
  if (stopping_) return false;
  const auto added = static_cast<unsigned>(std::min<size_t>(count, threads_ - drain_requests_));
  drain_requests_ += added;
  rouse(std::min(drain_requests_.load(), threads_ - draining_));
  return !workers_.empty();
}

bool ThreadPool::try_enter() noexcept {
  if (busy_++ < threads_) return true;
  --busy_;
  return false;
}

void ThreadPool::stop() noexcept {
  Lock lock(mutex_);
  stopping_ = true;
  std::vector<Thread> workers = std::move(workers_);
  lock.unlock();
  wake_.notify_all();
  for (Thread& worker : workers) worker.join();
}

void ThreadPool::run(Loop& loop, size_t most_helpers) noexcept {
  bool shared = most_helpers != 0 && busy_ < threads_ && threads_ > 1 && drain_requests_ == 0;
  if (shared) {
    const Lock lock(mutex_);
    loop.vacancies = static_cast<unsigned>(std::min<size_t>(most_helpers, helpers_available()));
    shared = loop.vacancies != 0;
    if (shared) {
      loop.older = std::exchange(loops_, &loop);
      rouse(loop.vacancies);
    }
  }
  for (size_t i = loop.next++; i < loop.count; i = loop.next++) loop.call(loop.body, i);
  if (!shared) return;

  spin_until(kLinger, [&] { return loop.helpers == 0; });
  Lock lock(mutex_);
  Loop** link = &loops_;
  while (*link != &loop) link = &(*link)->older;
  *link = loop.older;
  helper_left_.wait(lock, [&] { return loop.helpers == 0; });
}

unsigned ThreadPool::helpers_available() {
  if (stopping_) return 0;
  const unsigned room = threads_ - std::clamp(busy_.load(), 1U, threads_);
  if (!considerate_) return room;
  if (const Clock::time_point now = Clock::now(); now >= spare_cpus_expiry_) {
    // Our own lingering threads count as running, but they are free.
    spare_cpus_ = idle_cpus() + lingering_;
    spare_cpus_expiry_ = now + kSpareCpusLifetime;
  }
  return std::min(room, spare_cpus_);
}

// Short of threads or memory, the work is simply done by fewer.
void ThreadPool::rouse(unsigned count) {
  ++announcements_;
  count -= std::min(count, lingering_);
  if (count >= sleeping_) {
    wake_.notify_all();
  } else {
    for (unsigned i = 0; i < count; ++i) wake_.notify_one();
  }
  try {
    for (unsigned i = sleeping_; i < count && workers_.size() < threads_; ++i) {
      workers_.push_back(Thread("hashgrove-cpu", [this] { work(); }));
    }
  } catch (const std::exception&) {
    return;
  }
}

void ThreadPool::work() noexcept {
  Lock lock(mutex_);
  bool just_helped = false;
  while (!stopping_) {
    if (drain_requests_ != 0) {
      --drain_requests_;
      ++draining_;
      ++busy_;
      lock.unlock();
      drain_();
      --busy_;
      lock.lock();
      --draining_;
    } else if (Loop* loop = loop_to_help()) {
      help(lock, *loop);
      just_helped = true;
    } else if (std::exchange(just_helped, false)) {
      const uint64_t seen = announcements_;
      ++lingering_;
      lock.unlock();
      just_helped = spin_until(kLinger, [&] { return announcements_ != seen; });
      lock.lock();
      --lingering_;
    } else {
      ++sleeping_;
      wake_.wait(lock);
      --sleeping_;
    }
  }
}

ThreadPool::Loop* ThreadPool::loop_to_help() const {
  for (Loop* loop = loops_; loop != nullptr; loop = loop->older) {
    if (loop->vacancies != 0 && loop->next < loop->count) return loop;
  }
  return nullptr;
}

// A helper is not counted as busy, and gives way to whole jobs, which use a core better.
void ThreadPool::help(Lock& lock, Loop& loop) {
  --loop.vacancies;
  const unsigned rank = loop.helpers++;
  lock.unlock();
  while (drain_requests_ == 0 && std::max(busy_.load(), 1U) + rank < threads_) {
    const size_t i = loop.next++;
    if (i >= loop.count) break;
    loop.call(loop.body, i);
  }
  const bool last = --loop.helpers == 0;
  lock.lock();
  if (last) helper_left_.notify_all();
}

}  // namespace hashgrove::cpu
