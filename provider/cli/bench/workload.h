// Timed work for `bench` and `tune`. Every message is distinct, and times run from host memory to
// host memory.
#pragma once

#include <memory>
#include <vector>

#include "cpu/core/contract/job.h"
#include "cpu/core/contract/threads.h"
#include "cpu/tall/sets.h"
#include "provider/api/hashgrove.h"
#include "provider/base/handles.h"
#include "provider/config/settings.h"

namespace hashgrove::cli {

using Seconds = std::chrono::duration<double>;

struct Timing {
  double per_second;
  double median_ms;  // of one call
  double p99_ms;

  static Timing from(std::vector<double> call_seconds, double operations, Seconds elapsed);
};

class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  // Makes at least one call.
  virtual Timing time(Seconds duration) = 0;
  // Throws if a sample of the latest results is wrong.
  virtual void check() = 0;
  virtual uint64_t counter(const char* name) = 0;
};

// Times `call`, which does `operations` operations, again and again.
template <class Call>
Timing time_calls(Seconds duration, size_t operations, const Call& call) {
  std::vector<double> times;
  const Clock::time_point start = Clock::now();
  Clock::time_point now = start;
  do {
    call();
    const Clock::time_point before = std::exchange(now, Clock::now());
    times.push_back(Seconds(now - before).count());
  } while (now - start < duration);
  const auto total = static_cast<double>(times.size() * operations);
  return Timing::from(std::move(times), total, now - start);
}

// Single calls, each after 1.5 idle seconds. The rate leaves those out.
Timing time_after_rests(Workload& lone, Seconds duration);
// While another thread runs `flood`.
Timing time_beside(Workload& lone, Workload& flood, Seconds duration);

using EngineHandle = std::shared_ptr<hashgrove_engine>;
EngineHandle open_engine(const NamedValues& settings);

// Checks a result on the CPU, on other instructions than the fastest.
void check_signature(const Params& params, const uint8_t* public_key, Bytes message,
                     const uint8_t* signature);
void check_key(const Params& params, const uint8_t* private_key);

// Batches through the C API. With `buffer`, their memory is hashgrove_buffer_new()'s.
std::unique_ptr<Workload> api_workload(EngineHandle engine, const Params& params,
                                       Operation operation, size_t size, bool buffer = false);

// Through EVP: one blocking caller, or threads of async jobs. Null settings mean stock OpenSSL.
inline constexpr size_t kAsyncThreads = 8;
inline constexpr size_t kAsyncJobsPerThread = 256;
struct EvpLoad {
  size_t async_jobs_per_thread = 0;
  size_t async_threads = kAsyncThreads;
  std::string key_file;  // empty for a fresh key
};
std::unique_ptr<Workload> evp_workload(const NamedValues* settings, const Params& params,
                                       Operation operation, const EvpLoad& load);
bool stock_has_slh_dsa();

// Throws OpenSSL's errors unless the result is positive.
void succeed(int result);
// The provider reads its settings from the environment as it loads. False if there are none.
bool export_settings(const NamedValues* settings);

// One blocking EVP caller. It signs with the key that it made last.
class TallWorkload {
 public:
  virtual ~TallWorkload() = default;
  // Makes at least one call. It throws if the last signature does not verify.
  virtual Timing time(Operation operation, Seconds duration) = 0;
};
std::unique_ptr<TallWorkload> tall_workload(const NamedValues& settings, const TallSet& set);

}  // namespace hashgrove::cli
