#include "provider/service/metrics.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "provider/store/key_rows.h"

namespace hashgrove::service {
namespace {

using Rows = nlohmann::ordered_json;

// For each of its three lists, so that the status fits a response.
constexpr size_t kMostBytesOfRows = 18 << 10;

std::string as_text(const Rows& value) {
  return value.dump(-1, ' ', false, Rows::error_handler_t::replace);
}

struct BoundedRows {
  Rows rows = Rows::array();
  size_t bytes = 0;

  void add(const Rows& row) {
    if (bytes <= kMostBytesOfRows && (bytes += as_text(row).size() + 1) <= kMostBytesOfRows)
      rows.push_back(row);
  }
};

// Those with the fewest left come first. A store that cannot be read shows in the refusals.
Rows keys_with_limits(const KeyStore& store) {
  std::multimap<uint64_t, Rows> by_left;
  try {
    for_each_key(store, {}, false, [&](const ListedKey& key) {
      if (!key.ranges || !key.record->has_secret()) return true;
      by_left.emplace(key.ranges->left(), Rows{{"key", short_id(key.id)},
                                               {"label", key.record->label},
                                               {"left", key.ranges->left()},
                                               {"used", key.ranges->used()},
                                               {"waits", key.needs_adopting ? 1 : 0}});
      return true;
    });
  } catch (const Error&) {
    by_left.clear();
  }
  BoundedRows keys;
  for (const auto& [left, row] : by_left) keys.add(row);
  return std::move(keys.rows);
}

Rows soonest_to_expire(Certificates& certificates) {
  constexpr size_t kMost = 20, kMostNameBytes = 100;
  Rows rows = Rows::array();
  for (const auto& [expiry, name] : certificates.by_expiry()) {
    if (rows.size() < kMost)
      rows.push_back({{"name", name.substr(0, kMostNameBytes)}, {"expiry", expiry}});
  }
  return rows;
}

}  // namespace

std::string Metrics::to_json(Runtime& runtime) const {
  Engine& engine = runtime.engine();
  const KeyStore& store = runtime.keyring().keys().store();
  std::unique_lock lock(mutex_);
  std::vector<float> sorted(latencies_.begin(),
                            latencies_.begin() + std::min(samples_, latencies_.size()));
  BoundedRows held;
  uint64_t all_held = 0;
  for (const auto& [key, use] : held_signatures_) {
    for (const auto& [user, count] : use.by_user) {
      all_held += count;
      held.add(
          {{"key", short_id(key)}, {"label", use.label}, {"user", user}, {"signatures", count}});
    }
  }
  BoundedRows refusals;
  uint64_t all_refusals = 0;
  for (const auto& [kind, count] : refusals_) {
    all_refusals += count;
    refusals.add(
        {{"key", short_id(kind.first)}, {"cause", reason_text(kind.second)}, {"refusals", count}});
  }
  Rows buckets = Rows::array();
  uint64_t so_far = 0;
  for (size_t i = 0; i < std::size(kLatencyBoundsMs); ++i)
    buckets.push_back({kLatencyBoundsMs[i], so_far += latency_buckets_[i]});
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
      {"held_refusals", all_refusals},
      {"handshakes_turned_away", handshakes_turned_away.load()},
      {"audit_failures", audit_failures.load()},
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
      {"store", store.location()},
      {"store_in_touch", store.why_out_of_touch().empty() ? 1 : 0},
      {"certificates", soonest_to_expire(certificates)},
      {"latency_buckets_ms", buckets},
      {"refusals", refusals.rows},
      {"held_keys", held.rows},
      {"keys_left", keys_with_limits(store)}};
  return as_text(status);
}

}  // namespace hashgrove::service
