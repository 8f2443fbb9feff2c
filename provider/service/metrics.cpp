#include "provider/service/metrics.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hashgrove::service {
namespace {

// So that the status fits a response.
constexpr size_t kMostListedSigners = 500;

}  // namespace

std::string Metrics::to_json(Engine& engine) const {
  std::unique_lock lock(mutex_);
  std::vector<float> sorted(latencies_.begin(),
                            latencies_.begin() + std::min(samples_, latencies_.size()));
  nlohmann::ordered_json held = nlohmann::ordered_json::array();
  uint64_t all_held = 0;
  for (const auto& [key, users] : held_signatures_) {
    for (const auto& [user, count] : users) {
      all_held += count;
      if (held.size() < kMostListedSigners)
        held.push_back({{"key", short_id(key)}, {"user", user}, {"signatures", count}});
    }
  }
  const auto [samples, latency_sum] = std::pair(samples_, latency_sum_);
  lock.unlock();
  std::ranges::sort(sorted);
  const auto percentile = [&](size_t rank) {
    return sorted.empty() ? 0.0 : std::round(1e3 * sorted[sorted.size() * rank / 100]) / 1e3;
  };
  const auto completed = [&](Place place, Operation operation) -> uint64_t {
    return engine.counters().completed(place, operation);
  };
  const auto total = [&](Operation op) {
    return completed(Place::cpu, op) + completed(Place::cuda, op);
  };
  const BackendStats stats = engine.stats();
  const double mean_batch = static_cast<double>(stats.batched_jobs) /
                            static_cast<double>(std::max<uint64_t>(stats.batches, 1));
  const nlohmann::ordered_json status = {
      {"version", HASHGROVE_VERSION},
      {"cuda", engine.gpu().describe()},
      {"uptime_seconds",
       std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - started_).count()},
      {"signatures", total(Operation::sign)},
      {"signatures_cpu", completed(Place::cpu, Operation::sign)},
      {"signatures_cuda", completed(Place::cuda, Operation::sign)},
      {"signatures_held", all_held},
      {"held_refusals", held_refusals.load()},
      {"keys_generated", total(Operation::keygen)},
      {"verifications", total(Operation::verify)},
      {"batches", stats.batches},
      {"batch_size_mean", std::round(100 * mean_batch) / 100},
      {"batch_size_max", stats.largest_batch},
      {"queue_depth", engine.in_flight()},
      {"latency_p50_ms", percentile(50)},
      {"latency_p90_ms", percentile(90)},
      {"latency_p99_ms", percentile(99)},
      {"latency_count", samples},
      {"latency_sum_ms", std::round(1e3 * latency_sum) / 1e3},
      {"cache_hits", stats.cache_hits},
      {"cache_misses", stats.cache_misses},
      {"cache_bytes", stats.cache_bytes},
      {"cache_faults", stats.cache_faults},
      {"clients", clients.load()},
      {"clients_refused", clients_refused.load()},
      {"clients_dropped", clients_dropped.load()},
      {"client_fallbacks", client_fallbacks.load()},
      {"gpu_fallbacks", engine.counters().fallbacks.load()},
      {"faults", engine.counters().faults.load()},
      {"held_keys", held}};
  return status.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace hashgrove::service
