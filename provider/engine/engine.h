// One process's back ends, and the routing of jobs among them.
#pragma once

#include "cpu/cpu_backend.h"
#include "provider/base/error.h"
#include "provider/engine/counters.h"
#include "provider/engine/gpu_launcher.h"
#include "provider/engine/handshake_limit.h"
#include "provider/engine/signature_buffers.h"
#include "provider/engine/tall_builder.h"
#include "provider/engine/task.h"
#include "provider/wire/service_client.h"

namespace hashgrove {

using NamedCounts = std::vector<std::pair<std::string, uint64_t>>;

class Engine {
 public:
  // Starts no thread and no CUDA. The settings must outlive it.
  explicit Engine(const Settings& settings);
  ~Engine();

  // The jobs are Tasks of one set and operation, with on_done set, and all held or none. `expected`
  // is the number of such tasks that the caller is about to submit in all.
  void submit(Jobs tasks, size_t expected = 1) noexcept;
  // Returns with the task complete. The calling thread does the work where that is quickest.
  void run(Task& task) noexcept;
  // After a caller has raised the `cancelled` flag of its tasks.
  void drop_cancelled() noexcept;
  // Whether a caller that must not block has to give its task a watch, and then read_answers().
  bool needs_watch() noexcept { return !settings_.service.empty() && !service_.has_thread(); }
  void read_answers() noexcept { service_.read_answers(); }

  // How many such tasks in flight keep the back end busy.
  size_t window(const Params& params, Operation operation, size_t expected);
  // How long a caller does better to spin than to sleep, waiting for `count` such tasks.
  Clock::duration worthwhile_spin(const Params& params, Operation operation, size_t count) const;

  // Counts and logs a mismatch. `where` is in static storage.
  void count_fault(const char* where) noexcept;
  // The same for the CPU's, which may have taken a unit out.
  void count_cpu_fault(const char* where) noexcept;
  // For a mismatch that a client found between two whole results. It empties the caches too.
  void report_fault() noexcept;

  const Settings& settings() const { return settings_; }
  Counters& counters() { return counters_; }
  size_t in_flight() const;
  // By name, as the provider and the C API give them.
  static NamedCounts name_counters(const Counters& counters, const BackendStats& totals);
  NamedCounts named_counters() const { return name_counters(counters_, stats()); }
  BackendStats stats() const;

  cpu::CpuBackend& cpu() { return cpu_; }
  HandshakeLimit& handshakes() { return handshakes_; }
  protocol::Endpoint& service() { return service_.endpoint(); }
  protocol::Health service_health() noexcept { return service_.health(); }
  GpuLauncher& gpu() { return gpu_; }
  TallBuilder& tall() { return tall_; }
  SignatureBuffers& buffers() { return buffers_; }

 private:
  Place choose(const Task& task, size_t expected) noexcept;
  Place choose(const Params& params, Operation operation, size_t expected) noexcept;
  void note_cpu_work(const Params& params, Operation operation, size_t count) noexcept;
  void accept(Jobs tasks, Place place) noexcept;
  Backend& backend(Place place) noexcept;
  void dispatch(Jobs tasks, Place place) noexcept;
  bool may_fall_back(const Task& task) const;
  bool try_again(Task& task) noexcept;
  void fall_back(Task& task) noexcept;
  static void job_done(Job& job) noexcept;

  const Settings& settings_;
  Counters counters_;
  std::atomic<uint64_t> cpu_jobs_{0};
  std::atomic<uint64_t> cpu_work_{0};
  std::atomic<unsigned> waiters_{0};
  const Clock::time_point created_ = Clock::now();
  cpu::CpuBackend cpu_;
  HandshakeLimit handshakes_;
  GpuLauncher gpu_;
  ServiceClient service_;
  SignatureBuffers buffers_;
  TallBuilder tall_{settings_, cpu_, gpu_, counters_};
};

}  // namespace hashgrove
