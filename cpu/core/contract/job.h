// The contract that the CPU, the GPU and the service all keep.
#pragma once

#include <atomic>
#include <span>

#include "cpu/core/spec/params.h"

namespace hashgrove {

// The service protocol carries the values of both enumerations.
enum class Operation : uint8_t { keygen = 0, sign = 1, verify = 2 };
inline constexpr size_t kOperationCount = 3;
inline constexpr const char* kOperationNames[kOperationCount] = {"keygen", "sign", "verify"};

enum class Status : uint8_t {
  ok = 0,
  bad_signature = 1,
  key_mismatch = 2,    // the seeds do not give PK.root
  fault_detected = 3,  // two computations of one result differ
  refused = 4,         // the settings forbid this job
  // With these three the job is sound, and another back end may do it.
  unavailable = 5,
  overloaded = 6,
  out_of_memory = 7,
  cancelled = 8,  // nobody awaits the job any more
};

constexpr bool worth_retrying(Status status) {
  return status >= Status::unavailable && status <= Status::out_of_memory;
}

enum class Priority : uint8_t {
  bulk,  // one of many from its caller, and so it gives way to the others
  normal,
  urgent,  // its caller spins for it, so it does not wait to join a larger batch
};

// Bytes past a field's length for the set are zero.
struct JobInput {
  alignas(16) uint8_t sk_seed[kMaxN];
  uint8_t pk_seed[kMaxN];
  uint8_t pk_root[kMaxN];  // the result of key generation
  uint8_t digest[64];      // H_msg's output
};

struct Job {
  JobInput input{};
  const Params* params = nullptr;
  uint8_t* body = nullptr;  // the signature after R: written by sign, only read by verify
  Operation operation = Operation::sign;
  bool checked = false;  // whoever asked for it needs fault_check, whatever the settings here
  bool pinned = false;   // a verification's body lies in memory that Backend::pin() has taken
  Priority priority = Priority::normal;
  // The submitting thread has nothing to do but wait, so submit() may do the job on it.
  bool may_run_here = false;
  // If set, the caller raises it when it loses interest, and then calls Backend::drop_cancelled().
  const std::atomic<bool>* cancelled = nullptr;
  Status status = Status::ok;
  const char* reason = nullptr;  // a failure's detail, in static storage

  // Called once, on any thread and under no back-end lock. The back end then forgets the job.
  void (*on_done)(Job&) noexcept = nullptr;
  void* owner = nullptr;
  Job* next = nullptr;  // for the queue that holds the job

  bool is_cancelled() const { return cancelled != nullptr && *cancelled; }

  // What the job makes: PK.root, the signature's body, or nothing.
  std::span<uint8_t> output() {
    if (operation == Operation::keygen) return {input.pk_root, params->n};
    return {body, operation == Operation::sign ? params->body_bytes() : 0};
  }

  void finish(Status result, const char* detail = nullptr) noexcept {
    status = result;
    reason = detail;
    on_done(*this);
  }
};

using Jobs = std::span<Job* const>;

struct BackendStats {
  uint64_t batches = 0;
  uint64_t batched_jobs = 0;
  uint64_t largest_batch = 0;
  uint64_t cache_hits = 0;  // trees
  uint64_t cache_misses = 0;
  uint64_t cache_bytes = 0;
  uint64_t cache_unfilled = 0;  // trees that have room in the cache and are not yet in it
  uint64_t cache_faults = 0;    // cached trees that failed their check, and were dropped
  uint64_t pinned_jobs = 0;

  void count_batch(uint64_t size) {
    ++batches;
    batched_jobs += size;
    if (size > largest_batch) largest_batch = size;
  }

  BackendStats& operator+=(const BackendStats& other) {
    batches += other.batches;
    batched_jobs += other.batched_jobs;
    if (other.largest_batch > largest_batch) largest_batch = other.largest_batch;
    cache_hits += other.cache_hits;
    cache_misses += other.cache_misses;
    cache_bytes += other.cache_bytes;
    cache_unfilled += other.cache_unfilled;
    cache_faults += other.cache_faults;
    pinned_jobs += other.pinned_jobs;
    return *this;
  }
};

// Destroying a back end stops it.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  // Sets and operations may be mixed. Each job is finished exactly once, perhaps before this
  // returns: the calling thread works if a job has may_run_here, or if no other thread can start.
  // A failed signing job leaves no part of a signature in its body.
  virtual void submit(Jobs jobs) noexcept = 0;
  // Finishes the cancelled jobs that have not started. A back end never starts a cancelled job.
  virtual void drop_cancelled() noexcept {}
  // Finishes every job that it holds and ends its threads. Later jobs fail as unavailable.
  virtual void stop() noexcept = 0;
  // Drops every cached tree, after a fault.
  virtual void clear_cache() noexcept {}
  // Lets the back end read these pages in place, until unpin() or stop(). It may decline.
  virtual bool pin(std::span<uint8_t> /*pages*/) noexcept { return false; }
  virtual void unpin(std::span<uint8_t> /*pages*/) noexcept {}
  virtual BackendStats stats() const noexcept { return {}; }
};

}  // namespace hashgrove
