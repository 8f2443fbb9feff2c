#include "provider/prometheus/families.h"

#include <limits>
#include <nlohmann/json.hpp>

namespace hashgrove {
namespace {

using Json = nlohmann::json;
using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;

struct Field {
  const char* name;
  MetricType type;
  const char* help;
};

constexpr Field kFields[] = {
    {"uptime_seconds", MetricType::Gauge, "Time since the service started."},
    {"signatures", MetricType::Counter, "Signatures made."},
    {"signatures_cpu", MetricType::Counter, "Signatures made on the CPU."},
    {"signatures_cuda", MetricType::Counter, "Signatures made on a GPU."},
    {"signatures_held", MetricType::Counter, "Signatures made with held keys."},
    {"held_refusals", MetricType::Counter, "Requests for held keys that were refused."},
    {"handshakes_turned_away", MetricType::Counter,
     "Handshakes that clients say they gave up under overload."},
    {"audit_failures", MetricType::Counter, "Lines that the audit log could not take."},
    {"store_in_touch", MetricType::Gauge, "Whether a change to the key store would be seen."},
    {"keys_generated", MetricType::Counter, "Keys generated for clients."},
    {"verifications", MetricType::Counter, "Signatures verified for clients."},
    {"batches", MetricType::Counter, "Batches run."},
    {"batch_size_mean", MetricType::Gauge, "Jobs in a batch, on average."},
    {"batch_size_max", MetricType::Gauge, "Jobs in the largest batch."},
    {"queue_depth", MetricType::Gauge, "Jobs waiting or running."},
    {"cache_hits", MetricType::Counter, "Trees found in the cache."},
    {"cache_misses", MetricType::Counter, "Trees built for the cache."},
    {"cache_faults", MetricType::Counter, "Cached trees that failed their check."},
    {"cache_bytes", MetricType::Gauge, "Memory that the caches take."},
    {"clients", MetricType::Gauge, "Clients that are connected."},
    {"clients_refused", MetricType::Counter, "Clients that were turned away."},
    {"clients_dropped", MetricType::Counter, "Clients dropped for stalling or nonsense."},
    {"client_fallbacks", MetricType::Counter, "Jobs that clients say they did themselves."},
    {"gpu_fallbacks", MetricType::Counter, "Jobs that the CPU took over from a GPU."},
    {"faults", MetricType::Counter, "Mismatches that fault_check found."},
};

MetricFamily family(const Field& field) {
  const char* suffix = field.type == MetricType::Counter ? "_total" : "";
  return {std::string("hashgrove_") + field.name + suffix, field.help, field.type, {}};
}

// The family's type says which of the two values counts.
ClientMetric sample(double value, std::vector<ClientMetric::Label> labels = {}) {
  return {.label = std::move(labels), .counter = {value}, .gauge = {value}};
}

MetricFamily single(const Field& field, double value) {
  MetricFamily result = family(field);
  result.metric = {sample(value)};
  return result;
}

MetricFamily latency(const Json& status) {
  MetricFamily result =
      family({"latency_seconds", MetricType::Histogram, "From request to signature."});
  ClientMetric::Histogram& histogram = result.metric.emplace_back().histogram;
  histogram.sample_count = status.value("latency_count", uint64_t{0});
  histogram.sample_sum = status.value("latency_sum_ms", 0.0) / 1e3;
  for (const Json& bucket : status.value("latency_buckets_ms", Json::array()))
    histogram.bucket.push_back({bucket[1].get<uint64_t>(), bucket[0].get<double>() / 1e3});
  histogram.bucket.push_back({histogram.sample_count, std::numeric_limits<double>::infinity()});
  return result;
}

MetricFamily refusals(const Json& status) {
  MetricFamily result =
      family({"key_refusals", MetricType::Counter, "Refusals by held key and cause."});
  for (const Json& kind : status.value("refusals", Json::array()))
    result.metric.push_back(
        sample(kind["refusals"], {{"key", kind["key"]}, {"cause", kind["cause"]}}));
  return result;
}

MetricFamily by_key(const Json& status) {
  MetricFamily result =
      family({"key_signatures", MetricType::Counter, "Signatures by held key and user."});
  for (const Json& held : status.value("held_keys", Json::array()))
    result.metric.push_back(
        sample(held["signatures"],
               {{"key", held["key"]}, {"label", held.value("label", "")}, {"user", held["user"]}}));
  return result;
}

MetricFamily expiries(const Json& status) {
  MetricFamily result = family(
      {"certificate_expiry_seconds", MetricType::Gauge, "When a fleet's certificate expires."});
  for (const Json& certificate : status.value("certificates", Json::array()))
    result.metric.push_back(sample(certificate["expiry"], {{"name", certificate["name"]}}));
  return result;
}

MetricFamily of_limited_keys(const Json& status, const char* part, const Field& field) {
  MetricFamily result = family(field);
  for (const Json& key : status.value("keys_left", Json::array()))
    result.metric.push_back(
        sample(key.value(part, 0.0), {{"key", key["key"]}, {"label", key["label"]}}));
  return result;
}

}  // namespace

std::vector<MetricFamily> to_families(const std::string& status_json) {
  const Json status = Json::parse(status_json);
  std::vector<MetricFamily> families = {
      single({"cuda_ready", MetricType::Gauge, "Whether a GPU is in service."},
             status.value("cuda", "").starts_with("ready") ? 1 : 0),
      latency(status),
      by_key(status),
      refusals(status),
      expiries(status),
      of_limited_keys(
          status, "waits",
          {"key_waits_for_adoption", MetricType::Gauge, "Whether a stateful key does."}),
      of_limited_keys(
          status, "left",
          {"key_signatures_left", MetricType::Gauge, "What a tall key may still sign here."}),
      of_limited_keys(
          status, "used",
          {"key_signatures_used", MetricType::Gauge, "A tall key's indices that are used here."})};
  for (const Field& field : kFields) {
    if (status.contains(field.name)) families.push_back(single(field, status[field.name]));
  }
  return families;
}

}  // namespace hashgrove
