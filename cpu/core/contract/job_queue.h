// Waiting jobs, sorted by kind so that a batch holds one set and one operation, and jobs that are
// all checked or all unchecked.
#pragma once

#include "cpu/core/contract/job.h"

namespace hashgrove {

// First in, first out, through the jobs' own links, so that queueing cannot fail.
class JobList {
 public:
  void push(Job& job) {
    job.next = nullptr;
    (size_++ == 0 ? head_ : tail_->next) = &job;
    tail_ = &job;
  }
  Job& pop() {
    Job& job = *head_;
    head_ = job.next;
    --size_;
    return job;
  }
  const Job& front() const { return *head_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void fail_all(Status status, const char* reason = nullptr) {
    while (!empty()) pop().finish(status, reason);
  }

 private:
  Job* head_ = nullptr;
  Job* tail_ = nullptr;
  size_t size_ = 0;
};

// The kinds take turns, so that a flood of one does not starve another. Bulk jobs get a turn only
// now and then while others wait. Not thread-safe.
class JobQueue {
 public:
  static constexpr size_t kCapacity = size_t{1} << 18;
  static constexpr const char* kFullReason = "more than 262144 jobs are waiting";

  // Returns the jobs that did not fit.
  JobList push(Jobs jobs) {
    JobList refused;
    for (Job* job : jobs) {
      if (size() == kCapacity) {
        refused.push(*job);
        continue;
      }
      Tier& tier = job->priority == Priority::bulk ? bulk_ : prompt_;
      const size_t work =
          set_index(*job->params) * kOperationCount + static_cast<size_t>(job->operation);
      tier.lists[2 * work + (job->checked ? 1 : 0)].push(*job);
      ++tier.size;
    }
    return refused;
  }

  // The list whose turn it is. The queue must not be empty.
  const JobList& next() { return next_tier().next(); }

  // Moves jobs from next() to `batch`, and returns that part of it, which may be empty. Cancelled
  // jobs go to `cancelled`, for the caller to finish once it holds no lock.
  std::span<Job*> take(std::span<Job*> batch, JobList& cancelled) {
    Tier& tier = next_tier();
    JobList& list = tier.next();
    const Params* params = list.front().params;
    size_t count = 0;
    for (; count < batch.size() && !list.empty() && list.front().params == params; --tier.size) {
      Job& job = list.pop();
      if (job.is_cancelled()) {
        cancelled.push(job);
      } else {
        batch[count++] = &job;
      }
    }
    tier.turn = (tier.turn + 1) % kKinds;
    prompt_turns_ = &tier == &prompt_ && bulk_.size != 0 ? prompt_turns_ + 1 : 0;
    return batch.first(count);
  }

  JobList take_cancelled() {
    return take_if([](const Job& job) { return job.is_cancelled(); });
  }
  JobList take_all() {
    return take_if([](const Job&) { return true; });
  }

  size_t size() const { return prompt_.size + bulk_.size; }
  bool empty() const { return size() == 0; }

 private:
  static constexpr size_t kKinds = 2 * (kSetCount + 1) * kOperationCount;
  static constexpr unsigned kPromptTurnsInARow = 7;

  struct Tier {
    JobList lists[kKinds];
    size_t size = 0;
    size_t turn = 0;

    JobList& next() {
      while (lists[turn].empty()) turn = (turn + 1) % kKinds;
      return lists[turn];
    }
  };

  Tier& next_tier() {
    const bool bulks_turn = bulk_.size != 0 && prompt_turns_ >= kPromptTurnsInARow;
    return prompt_.size == 0 || bulks_turn ? bulk_ : prompt_;
  }

  JobList take_if(bool (*condition)(const Job&)) {
    JobList taken;
    for (Tier* tier : {&prompt_, &bulk_}) {
      const size_t before = taken.size();
      for (JobList& list : tier->lists) {
        for (size_t left = list.size(); left != 0; --left) {
          Job& job = list.pop();
          (condition(job) ? taken : list).push(job);
        }
      }
      tier->size -= taken.size() - before;
    }
    return taken;
  }

  Tier prompt_;
  Tier bulk_;
  unsigned prompt_turns_ = 0;
};

}  // namespace hashgrove
