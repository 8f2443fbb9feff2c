#include "provider/engine/gpu_launcher.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "cpu/core/contract/self_test.h"
#include "provider/config/installation.h"

namespace hashgrove {
namespace {

constexpr const char* kForked = "CUDA was started before this process forked";

// CUDA belongs to the process, not to a library context. It must not be in use while its own exit
// handlers run, and it is of no use after a fork.
class CudaProcess {
 public:
  static CudaProcess& get() {
    static auto* const process = new CudaProcess;
    return *process;
  }

  // False in a child of the process that first called this.
  static bool claim() {
    pid_t owner = 0;
    return owner_.compare_exchange_strong(owner, getpid()) || owner == getpid();
  }

  // Exit handlers run last in, first out, so ours is registered again after each of CUDA's.
  static bool checkpoint() noexcept { return !exiting_ && std::atexit(stop_all) == 0; }

  void enrol(GpuLauncher* launcher) {
    const std::lock_guard lock(mutex_);
    launchers_.push_back(launcher);
  }

  void withdraw(GpuLauncher* launcher) {
    const std::lock_guard lock(mutex_);
    std::erase(launchers_, launcher);
  }

 private:
  static void stop_all() {
    if (owner_ != getpid()) return;
    exiting_ = true;
    const std::lock_guard lock(get().mutex_);
    for (GpuLauncher* launcher : get().launchers_) launcher->stop();
  }

  static inline std::atomic<pid_t> owner_{0};
  static inline std::atomic<bool> exiting_{false};
  std::mutex mutex_;
  std::vector<GpuLauncher*> launchers_;
};

// Reasons must outlive the jobs that carry them, so the first one is kept for good.
const char* loader_problem() {
  static char text[512];
  static std::once_flag once;
  std::call_once(once, [] {
    std::snprintf(text, sizeof text, "the CUDA module does not load: %s", dlerror());
  });
  return text;
}

}  // namespace

GpuSurvey survey_gpus(const Settings& settings) {
  const auto failure = [](const char* problem) { return GpuSurvey{nullptr, {}, problem}; };
  const std::string path =
      settings.cuda_module.empty() ? find_installed(kCudaModule) : settings.cuda_module;
  if (path.empty()) return failure("the CUDA module is not installed; build with nvcc on the PATH");
  if (!CudaProcess::claim()) return failure(kForked);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) return failure(loader_problem());
  const auto* module = static_cast<const GpuModule*>(dlsym(library, GpuModule::kSymbol));
  if (module == nullptr || module->version != GpuModule::kVersion) {
    return failure("the CUDA module is from another release");
  }
  if (!CudaProcess::checkpoint()) return failure(kGpuStopped);

  GpuInfo found[GpuModule::kMaxDevices];
  size_t count = 0;
  if (const char* problem = module->list(found, count, CudaProcess::checkpoint))
    return failure(problem);
  GpuSurvey survey{module, {}, nullptr};
  if (settings.devices.empty()) survey.devices.assign(found, found + count);
  for (const int number : settings.devices) {
    if (static_cast<size_t>(number) >= count)
      return failure("'devices' names a GPU that is not there");
    survey.devices.push_back(found[number]);
  }
  return survey.devices.empty() ? failure("the NVIDIA driver finds no GPU") : survey;
}

GpuLauncher::GpuLauncher(const Settings& settings, unsigned cpu_threads)
    : settings_(settings), cpu_threads_(cpu_threads) {}

GpuLauncher::~GpuLauncher() {
  if (enrolled_) CudaProcess::get().withdraw(this);
  stop();
}

void GpuLauncher::start() noexcept {
  State expected = State::idle;
  if (!state_.compare_exchange_strong(expected, State::starting)) return;
  if (!CudaProcess::claim()) return settle(kForked);
  try {
    CudaProcess::get().enrol(this);
    enrolled_ = true;
    if (!CudaProcess::checkpoint()) return settle(kGpuStopped);
    const std::lock_guard lock(mutex_);
    if (state_ == State::starting) starter_ = Thread("hashgrove-start", [this] { launch(); });
  } catch (const std::exception&) {
    settle("no thread could be started");
  }
}

const char* GpuLauncher::describe() const {
  switch (state_) {
    case State::idle:
      return "idle";
    case State::starting:
      return "starting";
    case State::ready:
      return "ready";
    default:
      return problem_;
  }
}

void GpuLauncher::take_out_of_service(const char* reason) noexcept {
  const char* none = nullptr;
  problem_.compare_exchange_strong(none, reason != nullptr ? reason : "a launch failed");
  state_ = State::failed;
}

void GpuLauncher::submit(Jobs jobs) noexcept {
  if (!ready()) {
    start();
    std::unique_lock lock(mutex_);
    if (state_ == State::starting) {
      JobList refused = held_.push(jobs);
      lock.unlock();
      return refused.fail_all(Status::overloaded, JobQueue::kFullReason);
    }
  }
  if (ready()) return backend_->submit(jobs);
  for (Job* job : jobs) job->finish(Status::unavailable, problem_);
}

void GpuLauncher::stop() noexcept {
  std::unique_lock lock(mutex_);
  take_out_of_service(kGpuStopped);
  Thread starter = std::move(starter_);
  lock.unlock();
  if (starter.joinable()) starter.join();
  if (backend_) backend_->stop();
  settle(kGpuStopped);
}

void GpuLauncher::clear_cache() noexcept {
  if (ready()) backend_->clear_cache();
}

BackendStats GpuLauncher::stats() const noexcept {
  return ready() ? backend_->stats() : BackendStats{};
}

void GpuLauncher::launch() noexcept {
  try {
    settle(open());
  } catch (const std::exception&) {
    settle("no memory to start the GPU");
  }
}

const char* GpuLauncher::open() {
  const GpuSurvey survey = survey_gpus(settings_);
  if (survey.problem != nullptr) return survey.problem;
  profile_ = Profile::defaults(survey.devices, cpu_threads_);
  load_profile(profile_path(settings_), profile_);

  // Each card takes the test alone, since the queues that follow choose a card for themselves.
  const auto open_on = [&](std::span<const GpuInfo> devices, size_t cache_bytes) {
    Backend* opened = nullptr;
    const char* problem = survey.module->open({devices, cache_bytes, profile_.shape}, opened,
                                              CudaProcess::checkpoint);
    backend_.reset(opened);
    return problem;
  };
  const size_t cache_bytes = settings_.gpu_cache_mib << 20;
  for (const GpuInfo& device : survey.devices) {
    if (const char* problem = open_on({&device, 1}, cache_bytes)) return problem;
    for (uint32_t suite = 0; suite < kSuiteCount; ++suite) {
      const SelfTestResult result = self_test(suite, [&](Jobs jobs) { backend_->submit(jobs); });
      if (result.status != Status::ok)
        return result.reason != nullptr ? result.reason : "out of memory";
      if (!CudaProcess::checkpoint()) return kGpuStopped;
    }
  }
  return survey.devices.size() == 1 ? nullptr : open_on(survey.devices, cache_bytes);
}

void GpuLauncher::settle(const char* problem) noexcept {
  std::unique_lock lock(mutex_);
  if (problem != nullptr) {
    take_out_of_service(problem);
  } else if (state_ == State::starting) {
    state_ = State::ready;
  }
  JobList held = held_.take_all();
  lock.unlock();
  while (!held.empty()) {
    Job* run[256];
    size_t count = 0;
    while (count < std::size(run) && !held.empty()) run[count++] = &held.pop();
    submit(std::span(run).first(count));
  }
}

}  // namespace hashgrove
