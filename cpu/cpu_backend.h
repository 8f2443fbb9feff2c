// The CPU back end.
#pragma once

#include "cpu/core/contract/job_queue.h"
#include "cpu/core/contract/tree_cache.h"
#include "cpu/lanes/isa.h"
#include "cpu/slh_dsa/self_tests.h"
#include "cpu/threads/thread_pool.h"
#include "cpu/unit_health.h"

namespace hashgrove::cpu {

inline constexpr const char* kMaskingNeedsShake = "masking = on allows only SHAKE keys";
inline constexpr const char* kCpuKeepsFailing =
    "the CPU's computations keep differing, and it is out of service";

struct CpuOptions {
  Isa isa;
  unsigned threads = 1;
  bool considerate = false;  // see ThreadPool
  size_t cache_bytes = 0;
  bool masking = false;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const CpuOptions& options);
  ~CpuBackend() override { stop(); }

  void submit(Jobs jobs) noexcept override;
  void drop_cancelled() noexcept override;
  void stop() noexcept override;
  void clear_cache() noexcept override { cache_.clear(); }
  BackendStats stats() const noexcept override;

  // On the calling thread, whose stack must be large. The jobs have one set and one operation.
  void run(Jobs jobs) noexcept;

  bool out_of_service() const { return problem() != nullptr; }
  // Why it is out of service, or null.
  const char* problem() const;
  UnitHealth& health() { return health_; }
  ThreadPool& pool() { return pool_; }
  const Isa& isa() const { return isa(health_.now()); }

 private:
  const Isa& isa(UnitHealth::Standing standing) const {
    return standing.stage() == UnitHealth::sound ? options_.isa : portable_;
  }
  void enqueue(Jobs jobs) noexcept;
  void run_here(Jobs jobs) noexcept;
  void drain(size_t most_jobs, void (CpuBackend::*runner)(Jobs)) noexcept;

  const CpuOptions options_;
  const Isa portable_ = *find_isa("portable");
  TreeCache cache_;
  mutable std::mutex mutex_;
  JobQueue queue_;
  BackendStats stats_;
  bool stopped_ = false;
  SelfTests self_tests_[UnitHealth::out];
  std::atomic<bool> failed_self_test_{false};
  UnitHealth health_;
  ThreadPool pool_;
};

}  // namespace hashgrove::cpu
