#include "cpu/threads/thread_pool.h"

#include <algorithm>
#include <utility>

namespace hashgrove::cpu {
namespace {

using namespace std::chrono_literals;

// Long enough to span the gap between the phases of one signature.
constexpr auto kLinger = 150us;
constexpr auto kSpareCpusLifetime = 1ms;

}  // namespace

ThreadPool::ThreadPool(unsigned threads, bool considerate, std::function<void()> drain)
    : threads_(threads),
      load_(considerate && threads > 1 ? std::make_optional<LoadGauge>() : std::nullopt),
      drain_(std::move(drain)),
      workers_("hashgrove-cpu", threads, mutex_, [this](Lock& lock) { work(lock); }) {}

bool ThreadPool::request_drain(size_t count) noexcept {
  const Lock lock(mutex_);
  const auto added = static_cast<unsigned>(std::min<size_t>(count, threads_ - drain_requests_));
  if (!workers_.rouse(added)) return false;
  drain_requests_ += added;
  return true;
}

bool ThreadPool::try_enter() noexcept {
  if (busy_++ < threads_) return true;
  --busy_;
  return false;
}

void ThreadPool::stop() noexcept {
  Lock lock(mutex_);
  workers_.stop(lock);
}

void ThreadPool::run(Loop& loop, size_t most_helpers) noexcept {
  bool shared = most_helpers != 0 && busy_ < threads_ && threads_ > 1 && drain_requests_ == 0;
  if (shared) {
    const Lock lock(mutex_);
    loop.vacancies = static_cast<unsigned>(std::min<size_t>(most_helpers, helpers_available()));
    shared = loop.vacancies != 0 && workers_.rouse(loop.vacancies);
    if (shared) loop.older = std::exchange(loops_, &loop);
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
  const unsigned room = threads_ - std::clamp(busy_.load(), 1U, threads_);
  if (!load_) return room;
  if (const Clock::time_point now = Clock::now(); now >= spare_cpus_expiry_) {
    // Our own lingering threads count as running, but they are free.
    spare_cpus_ = load_->idle_cpus() + workers_.spinning();
    spare_cpus_expiry_ = now + kSpareCpusLifetime;
  }
  return std::min(room, spare_cpus_);
}

void ThreadPool::work(Lock& lock) noexcept {
  for (bool helping = true; !workers_.stopping();) {
    if (drain_requests_ != 0) {
      --drain_requests_;
      ++busy_;
      lock.unlock();
      drain_();
      --busy_;
      lock.lock();
      helping = false;
    } else if (Loop* loop = loop_to_help()) {
      help(lock, *loop);
      helping = true;
    } else if (!workers_.idle(lock, helping ? kLinger : 0us)) {
      return;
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
