// Waiting jobs, sorted by kind so that a batch holds one set and one operation.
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

  void fail_all(Status status, const char* reason) {
    while (!empty()) pop().finish(status, reason);
  }

 private:
  Job* head_ = nullptr;
  Job* tail_ = nullptr;
  size_t size_ = 0;
};

// The kinds take turns, so that a flood of one does not starve another. Not thread-safe.
class JobQueue {
 public:
  static constexpr size_t kCapacity = size_t{1} << 18;
  static constexpr const char* kFullReason = "more than 262144 jobs are waiting";

  // Returns the jobs that did not fit.
  JobList push(Jobs jobs) {
    JobList refused;
    for (Job* job : jobs) {
      if (size_ == kCapacity) {
        refused.push(*job);
        continue;
      }
      const size_t kind = set_index(*job->params) * kOperationCount;
      lists_[kind + static_cast<size_t>(job->operation)].push(*job);
      ++size_;
    }
    return refused;
  }

  // The list whose turn it is. The queue must not be empty.
  const JobList& next() {
    while (lists_[turn_].empty()) turn_ = (turn_ + 1) % kKinds;
    return lists_[turn_];
  }

  // Moves jobs from next() to `batch`, and returns their number.
  size_t take(std::span<Job*> batch) {
    const Job& first = next().front();
    JobList& list = lists_[turn_];
    size_t count = 0;
    while (count < batch.size() && !list.empty() && list.front().params == first.params) {
      batch[count++] = &list.pop();
    }
    size_ -= count;
    turn_ = (turn_ + 1) % kKinds;
    return count;
  }

  JobList take_all() {
    JobList all;
    for (JobList& list : lists_) {
      while (!list.empty()) all.push(list.pop());
    }
    size_ = 0;
    return all;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  static constexpr size_t kKinds = (kSetCount + 1) * kOperationCount;
  JobList lists_[kKinds];
  size_t size_ = 0;
  size_t turn_ = 0;
};

}  // namespace hashgrove
