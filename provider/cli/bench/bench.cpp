// hashgrove bench.

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "cpu/core/contract/work.h"
#include "cpu/tall/tree_job.h"
#include "cpu/tall/tree_setup.h"
#include "provider/cli/bench/workload.h"
#include "provider/cli/commands.h"
#include "provider/cli/common/private_library.h"
#include "provider/cli/common/progress.h"
#include "provider/config/config_file.h"
#include "provider/signing/runtime.h"

namespace hashgrove::cli {
namespace {

using Json = nlohmann::ordered_json;
using namespace std::chrono_literals;

constexpr size_t kMaxBatch = 1'000'000;
constexpr size_t kPeakBytes = size_t{1} << 30;
constexpr double kPeakSeconds = 0.25;
constexpr const char* kFloodSet = "SHA2-128s";
constexpr const char* kTallRows[] = {"SHA2-128-24", "XMSS-SHA2_20_256",
                                     "LMS_SHA256_M32_H20/LMOTS_SHA256_N32_W8"};

// Calls a second.
struct HashRates {
  double sha256 = 0, sha512 = 0, keccak = 0;

  double limit(const Params& params, Operation operation) const {
    const HashCount count = hash_count(params, operation);
    if (params.family == Family::shake) return keccak / (count.chain + count.tree);
    return 1 / (count.chain / sha256 + count.tree / (uses_sha512(params) ? sha512 : sha256));
  }

  // A key's tree, or an SP 800-230 signature's FORS trees. The rest is too little work to have one.
  double limit(const TallSet& set, Operation operation) const {
    const bool key = operation == Operation::keygen;
    if (!key && (operation == Operation::verify || set.stateful())) return 0;
    const std::vector<uint8_t> seed(set.seed_bytes());
    const tall::TreeWork work =
        key ? tall::tree_work(tall::key_tree(set, seed), 1U << set.height)
            : tall::tree_work(tall::fors_trees(set, seed, 0), set.fors_trees << set.fors_height);
    return 1 / (work.sha256 / sha256 + work.sha512 / sha512 + work.keccak / keccak);
  }
};

// On all the threads at once, since cores may share execution units and a power budget.
double cpu_rate(const cpu::HashUnit& unit, unsigned threads, Seconds duration) {
  std::vector<double> rates(threads);
  {
    std::vector<std::jthread> runners;
    runners.reserve(threads);
    for (double& rate : rates) runners.emplace_back([&] { rate = cpu::hash_rate(unit, duration); });
  }
  return std::accumulate(rates.begin(), rates.end(), 0.0);
}

HashRates cpu_rates(cpu::CpuBackend& cpu, Seconds duration) {
  const auto rate = [&](const cpu::UnitPair& units) {
    return cpu_rate(*units.bulk, cpu.pool().threads(), duration);
  };
  return {rate(cpu.isa().sha256), rate(cpu.isa().sha512), rate(cpu.isa().keccak)};
}

HashRates gpu_rates(const GpuSurvey& survey) {
  HashRates rates;
  for (auto gpu = survey.devices.begin(); gpu != survey.devices.end(); ++gpu) {
    if (std::any_of(survey.devices.begin(), gpu,
                    [&](const GpuInfo& other) { return other.number == gpu->number; }))
      continue;
    const auto add = [&](double& total, Family family, bool sha512) {
      double rate = 0;
      if (const GpuProblem problem = survey.module->hash_rate(*gpu, family, sha512, rate))
        throw Error(Reason::backend_unavailable, problem.text);
      total += rate;
    };
    add(rates.sha256, Family::sha2, false);
    add(rates.sha512, Family::sha2, true);
    add(rates.keccak, Family::shake, false);
  }
  return rates;
}

struct ChosenSets {
  std::vector<const Params*> fips205;
  std::vector<TallSet> tall;

  explicit ChosenSets(const std::vector<std::string>& names) {
    for (const std::string& name : names) add(name);
  }

  void add(const std::string& name) {
    if (name == "all") {
      for (const Params& params : kSets) fips205.push_back(&params);
    } else if (name == "tall") {
      for (const char* one : kTallRows) tall.push_back(*find_tall_set(one));
    } else if (const Params* params = find_set(name)) {
      fips205.push_back(params);
    } else if (const std::optional<TallSet> set = find_tall_set(name)) {
      tall.push_back(*set);
    } else {
      throw Error(Reason::invalid_parameter,
                  "unknown set '" + name +
                      "'; they are named like SHA2-128s, SHAKE-256f, SHA2-128-24, XMSS-SHA2_20_256 "
                      "and LMS_SHA256_M32_H20/LMOTS_SHA256_N32_W8");
    }
  }
};

struct Load {
  size_t batch = 0;  // 0 for peak and async
  size_t async_threads = 0;
  enum class Setting : uint8_t { back_to_back, idle, flood } setting = Setting::back_to_back;

  explicit Load(const std::string& text) {
    constexpr std::string_view kAsync = "async:";
    if (text == "async") {
      async_threads = kAsyncThreads;
    } else if (text.starts_with(kAsync)) {
      async_threads = number(text.substr(kAsync.size()), 64);
    } else if (text == "idle" || text == "flood") {
      batch = 1;
      setting = text == "idle" ? Setting::idle : Setting::flood;
    } else if (text != "peak") {
      batch = number(text, kMaxBatch);
    }
  }

  static size_t number(const std::string& text, size_t most) {
    size_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc() && *end == '\0' && value >= 1 && value <= most) return value;
    throw Error(Reason::invalid_parameter,
                "--batch takes peak, idle, flood, async, async:THREADS up to 64, or a size from 1 "
                "to 1000000");
  }
};

// Signs, and then rests for as long as the back end goes on filling its cache by itself.
void warm_cache(Workload& workload, Seconds duration) {
  const auto deadline = Clock::now() + duration;
  while (Clock::now() < deadline) {
    workload.time(std::min<Seconds>(duration, 1s));
    for (uint64_t unfilled = UINT64_MAX; Clock::now() < deadline;) {
      const uint64_t before = std::exchange(unfilled, workload.counter("cache-unfilled"));
      if (unfilled == before) break;
      std::this_thread::sleep_for(20ms);
    }
  }
}

Operation operation_named(const std::string& name) {
  return static_cast<Operation>(std::ranges::find(kOperationNames, name) - kOperationNames);
}

std::string label(const TallSet& set) {
  return set.name().substr(set.stateful() ? 0 : std::string_view("SLH-DSA-").size());
}

struct Row {
  std::string set, operation, backend;
  const char* api;
  size_t batch;
  const char* cache;
  uint64_t cache_bytes;
  Timing timing;
  double limit;  // 0 if there is none
};

class Bench {
 public:
  explicit Bench(const BenchOptions& options) : options_(options), settings_(load_settings()) {}

  void run() {
    const ChosenSets sets(options_.sets);
    for (const std::string& load : options_.loads) std::ignore = Load(load);
    const std::vector<std::string> backends = survey();
    if (!sets.tall.empty() && !options_.backends.empty() && rates_.size() != backends.size()) {
      throw Error(Reason::invalid_parameter, "tall sets are measured on cpu and cuda only");
    }
    for (const TallSet& set : sets.tall) set_width_ = std::max(set_width_, label(set).size());
    if (!options_.json) print_heading();
    for (const Params* params : sets.fips205) {
      for (const std::string& name : options_.operations) {
        const Operation operation = operation_named(name);
        for (const std::string& backend : backends) {
          for (const std::string& load : options_.loads) {
            if (backend != "stock" || load == "1") measure(*params, operation, backend, load);
          }
        }
      }
    }
    for (const TallSet& set : sets.tall) {
      for (const auto& [backend, rates] : rates_) measure_tall(set, backend);
    }
    progress_.hide();
    if (options_.json) std::cout << report_.dump(2) << '\n';
  }

 private:
  std::vector<std::string> survey() {
    progress_.show("measuring the hash limits");
    const auto wanted = [&](const char* name) {
      return std::ranges::count(options_.backends, name) != 0;
    };
    const bool all = options_.backends.empty();
    std::vector<std::string> backends;
    report_ = {{"version", HASHGROVE_VERSION},
               {"openssl", OpenSSL_version(OPENSSL_VERSION)},
               {"fault_check", settings_.fault_check}};
    const auto add = [&](const std::string& backend, const std::string& hardware,
                         const HashRates& rates) {
      backends.push_back(backend);
      rates_[backend] = rates;
      report_["hardware"][backend] = {{"name", hardware},
                                      {"sha256_per_second", rates.sha256},
                                      {"sha512_per_second", rates.sha512},
                                      {"keccak_per_second", rates.keccak}};
    };
    if (wanted("stock") && !stock_has_slh_dsa())
      throw Error(Reason::backend_unavailable, "stock SLH-DSA needs OpenSSL 3.5 or later");
    if ((all || wanted("stock")) && stock_has_slh_dsa()) backends.emplace_back("stock");
    if (all || wanted("cpu")) {
      const cpu::Isa& isa = engine_.cpu().isa();
      const unsigned threads = engine_.cpu().pool().threads();
      add("cpu",
          std::to_string(threads) + " x " + isa.sha256.bulk->name() + "/" + isa.keccak.bulk->name(),
          cpu_rates(engine_.cpu(), 50ms));
    }
    if (all || wanted("cuda")) {
      const GpuSurvey gpus = survey_gpus(settings_);
      if (!gpus.problem) add("cuda", gpus.devices[0].name, gpu_rates(gpus));
      if (gpus.problem && !all) throw Error(Reason::backend_unavailable, gpus.problem.text);
    }
    if (wanted("service") || (all && !settings_.service.empty())) backends.emplace_back("service");
    return backends;
  }

  void print_heading() {
    for (const auto& [backend, hardware] : report_["hardware"].items()) {
      char line[256];
      std::snprintf(line, sizeof line,
                    "%s: %s; million hashes a second: SHA-256 %.1f, SHA-512 %.1f, Keccak %.1f",
                    backend.c_str(), hardware["name"].get<std::string>().c_str(),
                    rates_[backend].sha256 / 1e6, rates_[backend].sha512 / 1e6,
                    rates_[backend].keccak / 1e6);
      progress_.print(std::cout, line);
    }
    progress_.print(std::cout, settings_.fault_check ? "fault_check: on" : "fault_check: off");
    progress_.print(std::cout,
                    padded("set") +
                        " op      backend  api    batch  cache   per second  median ms     "
                        "p99 ms  of limit");
  }

  NamedValues settings_for(const std::string& backend) const {
    Settings settings = settings_;
    settings.set("backend", backend);
    if (options_.warm_seconds == 0) settings.cache_mib = settings.gpu_cache_mib = 0;
    return settings.describe();
  }

  void measure(const Params& params, Operation operation, const std::string& backend,
               const std::string& load) {
    const std::string set(short_name(params));
    const char* name = kOperationNames[static_cast<size_t>(operation)];
    progress_.show("measuring " + set + " " + name + " on " + backend + ", batch " + load);
    double limit = rates_.contains(backend) ? rates_[backend].limit(params, operation) : 0;
    const size_t threads = Load(load).async_threads;
    size_t size = Load(load).batch;
    const Load::Setting setting = Load(load).setting;
    const char* api = size == 1 ? "evp" : threads != 0 ? "async" : "c";
    if (setting != Load::Setting::back_to_back) api = load.c_str();
    const bool stock = backend == "stock";
    const NamedValues settings = settings_for(stock ? "cpu" : backend);
    std::unique_ptr<Workload> workload;
    // A CPU would take minutes over thousands of slow signatures.
    const size_t jobs = backend == "cpu" ? 4 : kAsyncJobsPerThread;
    if (threads != 0) {
      size = threads * jobs;
      workload = evp_workload(&settings, params, operation, {jobs, threads, options_.key});
    } else if (size == 1) {
      workload =
          evp_workload(stock ? nullptr : &settings, params, operation, {.key_file = options_.key});
    } else {
      const size_t most =
          operation == Operation::keygen ? 100'000 : kPeakBytes / params.signature_bytes();
      if (size == 0)
        size = limit == 0 ? 1024
                          : std::clamp<size_t>(static_cast<size_t>(limit * kPeakSeconds), 16, most);
      const bool buffer = options_.buffer && operation == Operation::verify;
      if (buffer) api = "c+buf";
      workload = api_workload(open_engine(settings), params, operation, size, buffer);
    }

    const bool warm = options_.warm_seconds != 0 && operation == Operation::sign && !stock;
    if (warm) warm_cache(*workload, Seconds(options_.warm_seconds));
    workload->time(Seconds(options_.seconds / 5));
    // A CPU's clock drifts with its heat and its neighbours, so its limit is taken on both sides.
    const auto cpu_limit = [&] {
      return cpu_rates(engine_.cpu(), Seconds(options_.seconds / 20)).limit(params, operation);
    };
    if (backend == "cpu") limit = cpu_limit();
    const Timing timing = [&] {
      const Seconds duration(options_.seconds);
      if (setting == Load::Setting::idle) return time_after_rests(*workload, duration);
      if (setting == Load::Setting::back_to_back) return workload->time(duration);
      const auto flood = evp_workload(&settings, *find_set(kFloodSet), Operation::sign, {jobs});
      return time_beside(*workload, *flood, duration);
    }();
    if (backend == "cpu") limit = (limit + cpu_limit()) / 2;
    workload->check();
    const char* cache = warm ? "warm" : backend == "service" ? "-" : "off";
    add({set, name, backend, api, size, cache, workload->counter("cache-bytes"), timing,
         limit / passes(operation)});
  }

  // With one blocking caller, whatever --batch says. Work that takes seconds is done just once.
  void measure_tall(const TallSet& set, const std::string& backend) {
    const std::unique_ptr<TallWorkload> workload = tall_workload(settings_for(backend), set);
    for (const std::string& name : options_.operations) {
      progress_.show(("measuring " + label(set) + " " + name).append(" on " + backend));
      const Operation operation = operation_named(name);
      const auto limit_now = [&] {
        const bool cpu = backend == "cpu";
        return (cpu ? cpu_rates(engine_.cpu(), Seconds(options_.seconds / 5)) : rates_[backend])
            .limit(set, operation);
      };
      const double before = limit_now();
      if (before == 0 || before * options_.seconds > 1) workload->time(operation, {});
      const Timing timing = workload->time(operation, Seconds(options_.seconds));
      add({label(set), name, backend, "evp", 1, "-", 0, timing,
           (before + limit_now()) / 2 / passes(operation)});
    }
  }

  // A limit counts the hashes of the check too.
  double passes(Operation operation) const {
    return settings_.fault_check && operation != Operation::verify ? 2 : 1;
  }

  std::string padded(std::string set) const {
    set.resize(set_width_, ' ');
    return set;
  }

  void add(const Row& row) {
    const Timing& timing = row.timing;
    report_["results"].push_back({{"set", row.set},
                                  {"operation", row.operation},
                                  {"backend", row.backend},
                                  {"api", row.api},
                                  {"batch", row.batch},
                                  {"cache", row.cache},
                                  {"cache_bytes", row.cache_bytes},
                                  {"per_second", timing.per_second},
                                  {"median_ms", timing.median_ms},
                                  {"p99_ms", timing.p99_ms},
                                  {"limit_per_second", row.limit == 0 ? Json() : Json(row.limit)}});
    if (options_.json) return;
    char line[256];
    const std::string share =
        row.limit == 0 ? "-"
                       : std::to_string(std::lround(100 * timing.per_second / row.limit)) + "%";
    std::snprintf(line, sizeof line, "%s %-7s %-8s %-5s %6zu  %-5s %12.*f %10.3f %10.3f %9s",
                  padded(row.set).c_str(), row.operation.c_str(), row.backend.c_str(), row.api,
                  row.batch, row.cache, timing.per_second < 1 ? 3 : 1, timing.per_second,
                  timing.median_ms, timing.p99_ms, share.c_str());
    progress_.print(std::cout, line);
  }

  const BenchOptions& options_;
  const Settings settings_;
  Engine engine_{settings_};  // runs no job: it chooses the instructions and threads for the limit
  std::map<std::string, HashRates> rates_;
  size_t set_width_ = 11;
  Json report_;
  Progress progress_;
};

}  // namespace

int run_bench(const BenchOptions& options) {
  Bench(options).run();
  return 0;
}

}  // namespace hashgrove::cli
