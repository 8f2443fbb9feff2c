// hashgrove tune.

#include <cmath>
#include <filesystem>

#include "cpu/threads/machine.h"
#include "provider/cli/bench/workload.h"
#include "provider/cli/commands.h"
#include "provider/cli/common/files.h"
#include "provider/cli/common/progress.h"
#include "provider/config/config_file.h"
#include "provider/signing/runtime.h"

namespace hashgrove::cli {
namespace {

using namespace std::chrono_literals;

// A smaller gain than this is within the noise of so short a run.
constexpr double kWorthwhileGain = 1.02;
constexpr uint32_t kLargestCrossover = 4096;

void save(const Profile& profile, const std::string& path) {
  const std::string text = profile.to_text();
  write_atomically(path, {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
}

class Tuner {
 public:
  Tuner(Profile defaults, std::string trial_path)
      : profile_(std::move(defaults)), trial_path_(std::move(trial_path)) {}
  Tuner(const Tuner&) = delete;
  Tuner& operator=(const Tuner&) = delete;
  ~Tuner() { unlink(trial_path_.c_str()); }

  Profile run() {
    fit("batch_work", profile_.shape.batch_work, {64, 128, 512, 1024}, Operation::sign, 8192);
    fit("verify_spread", profile_.shape.verify_spread, {1, 2, 8}, Operation::verify, 16384);
    const EngineHandle cpu = engine("cpu");
    const EngineHandle gpu = engine("cuda");
    for (size_t set = 0; set < kSetCount; ++set) {
      std::string line = std::string(kSets[set].name) + ": the GPU wins from a batch of";
      for (size_t op = 0; op < kOperationCount; ++op) {
        progress_.show(std::string("crossover for ") + kSets[set].name + " " + kOperationNames[op]);
        const uint32_t size = crossover(cpu, gpu, kSets[set], static_cast<Operation>(op));
        profile_.crossover[set][op] = size;
        line += " " + (size == Profile::kNever ? "never" : std::to_string(size)) + " (" +
                kOperationNames[op] + ")";
      }
      progress_.print(std::cout, line);
    }
    return profile_;
  }

 private:
  EngineHandle engine(const char* backend) const {
    save(profile_, trial_path_);
    return open_engine({{"backend", backend},
                        {"profile", trial_path_},
                        {"cache_mib", "0"},
                        {"gpu_cache_mib", "0"},
                        {"fault_check", "off"},
                        {"masking", "off"}});
  }

  static Timing measure(const EngineHandle& engine, const Params& params, Operation operation,
                        size_t size, Seconds time) {
    const auto workload = api_workload(engine, params, operation, size);
    workload->time(time / 2);
    return workload->time(time);
  }

  void fit(const std::string& name, uint32_t& value, std::initializer_list<uint32_t> others,
           Operation operation, size_t size) {
    const auto rate = [&] {
      progress_.show("trying " + name + " = " + std::to_string(value));
      return measure(engine("cuda"), *find_set("SHA2-128f"), operation, size, 300ms).per_second;
    };
    const double default_rate = rate();
    double best_rate = default_rate;
    uint32_t best = value;
    for (const uint32_t other : others) {
      value = other;
      if (const double tried = rate();
          tried > std::max(best_rate, kWorthwhileGain * default_rate)) {
        best_rate = tried;
        best = other;
      }
    }
    value = best;
    progress_.print(std::cout, name + " = " + std::to_string(best) + ": the default reaches " +
                                   std::to_string(std::lround(100 * default_rate / best_rate)) +
                                   "% of its rate");
  }

  static uint32_t crossover(const EngineHandle& cpu, const EngineHandle& gpu, const Params& params,
                            Operation operation) {
    for (uint32_t size = 1; size <= kLargestCrossover; size *= 2) {
      if (measure(gpu, params, operation, size, 4ms).median_ms <
          measure(cpu, params, operation, size, 4ms).median_ms)
        return size;
    }
    return Profile::kNever;
  }

  Profile profile_;
  std::string trial_path_;
  Progress progress_;
};

}  // namespace

int run_tune(const std::string& output) {
  const Settings settings = load_settings();
  const std::string path = output.empty() ? profile_path(settings) : output;
  if (path.empty())
    throw Error(Reason::invalid_parameter, "there is no home folder; give --output");
  const GpuSurvey survey = survey_gpus(settings);
  if (survey.problem) {
    std::cout << "Nothing to tune, and nothing saved: " << survey.problem.text
              << ". The CPU needs no profile.\n";
    return 0;
  }
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
  const unsigned threads = settings.threads != 0 ? settings.threads : cpu::allowed_cpus();
  save(Tuner(Profile::defaults(survey.devices, threads), path + ".trial").run(), path);
  std::cout << "Saved " << path << '\n';
  return 0;
}

}  // namespace hashgrove::cli
