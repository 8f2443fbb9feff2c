#include "provider/engine/gpu_launcher.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "provider/base/events.h"
#include "provider/config/installation.h"
#include "provider/engine/cuda_process.h"

namespace hashgrove {
namespace {

// The control device; the kernel module, for which CUDA makes that device; WSL's; and Jetson's.
bool has_nvidia_driver() {
  constexpr const char* kSigns[] = {"/dev/nvidiactl", "/proc/driver/nvidia", "/dev/dxg",
                                    "/dev/nvmap"};
  return std::ranges::any_of(kSigns, [](const char* path) { return access(path, F_OK) == 0; });
}

// Reasons must outlive the jobs that carry them, so the first one is kept for good.
const char* loader_problem() {
  static char text[512];
  static std::once_flag once;
  std::call_once(once, [] {
    std::snprintf(text, sizeof text, "the CUDA module does not load: %s", dlerror());
  });
  return text;
}

void report_loss(const char* reason) noexcept { report_event(Event::gpu_lost, reason); }

}  // namespace

GpuSurvey survey_gpus(const Settings& settings) {
  const auto failure = [](const char* problem) {
    return GpuSurvey{.problem = GpuProblem::lasting(problem)};
  };
  const std::string path =
      settings.cuda_module.empty() ? find_installed(kCudaModule) : settings.cuda_module;
  if (path.empty()) return failure("the CUDA module is not installed; build with nvcc on the PATH");
  if (!CudaProcess::claim()) return {.problem = CudaProcess::kForked};
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) return failure(loader_problem());
  const auto* module = static_cast<const GpuModule*>(dlsym(library, GpuModule::kSymbol));
  if (module == nullptr || module->version != GpuModule::kVersion) {
    return failure("the CUDA module is from another release");
  }
  if (!CudaProcess::checkpoint()) return {.problem = kGpuStopped};

  GpuInfo found[GpuModule::kMaxDevices];
  size_t count = 0;
  if (const GpuProblem problem = module->list(found, count, CudaProcess::checkpoint))
    return {.problem = problem};
  if (count == 0) return failure("the NVIDIA driver finds no GPU");
  GpuSurvey survey{module};
  if (settings.devices.empty()) survey.devices.assign(found, found + count);
  constexpr const char* kNotThere = "'devices' names a GPU that is not there";
  for (const int number : settings.devices) {
    const GpuInfo* device = std::ranges::find(found, found + count, number, &GpuInfo::number);
    if (device != found + count) survey.devices.push_back(*device);
    // A gap in the numbers is a card that does not answer, and the others go on without it.
    if (number > found[count - 1].number) return failure(kNotThere);
  }
  return survey.devices.empty() ? failure(kNotThere) : survey;
}

struct GpuLauncher::Outcome {
  GpuProblem problem;
  Profile profile;
  std::unique_ptr<GpuBackend> backend;
};

// A host may forbid itself files later, so where there is no driver none is opened to learn that.
GpuLauncher::GpuLauncher(const Settings& settings, unsigned cpu_threads)
    : settings_(settings),
      cpu_threads_(cpu_threads),
      has_driver_(has_nvidia_driver()),
      may_exist_(has_driver_ || settings.backend == Place::cuda || !settings.cuda_module.empty()),
      link_(std::make_shared<Link>()) {
  link_->launcher = this;
}

GpuLauncher::~GpuLauncher() {
  if (enrolled_) CudaProcess::get().withdraw(this);
  stop();
}

void GpuLauncher::start() noexcept {
  if (state_ != State::idle) return;
  std::unique_lock lock(mutex_);
  if (state_ != State::idle || !next_start_.is_over()) return;
  state_ = State::starting;
  lock.unlock();
  if (const GpuProblem problem = request_start()) fail(problem);
}

GpuProblem GpuLauncher::request_start() noexcept {
  if (!may_exist_) return GpuProblem::lasting("no NVIDIA driver");
  if (!CudaProcess::claim()) return CudaProcess::kForked;
  try {
    if (!enrolled_) CudaProcess::get().enrol(this);
    enrolled_ = true;
    if (!CudaProcess::checkpoint()) return kGpuStopped;
    CudaProcess::get().start_later([link = link_, settings = settings_, threads = cpu_threads_] {
      Outcome outcome = open(settings, threads, link->health);
      const std::lock_guard lock(link->mutex);
      if (link->launcher != nullptr) link->launcher->settle(outcome);
    });
    return {};
  } catch (const std::exception&) {
    return kNoRoomForGpu;
  }
}

GpuLauncher::Outcome GpuLauncher::open(const Settings& settings, unsigned cpu_threads,
                                       GpuHealth& health) noexcept {
  try {
    const GpuSurvey survey = survey_gpus(settings);
    if (survey.problem) return {survey.problem};
    Profile profile = Profile::defaults(survey.devices, cpu_threads);
    load_profile(profile_path(settings), profile);
    GpuBackend* backend = nullptr;
    const GpuProblem problem = survey.module->open(
        {survey.devices, settings.gpu_cache_mib << 20, profile.shape, health, report_loss}, backend,
        CudaProcess::checkpoint);
    return {problem, std::move(profile), std::unique_ptr<GpuBackend>(backend)};
  } catch (const std::exception&) {
    return {kNoRoomForGpu};
  }
}

void GpuLauncher::settle(Outcome& outcome) noexcept {
  if (outcome.problem) return fail(outcome.problem);
  std::unique_lock lock(mutex_);
  if (state_ != State::starting) return;
  profile_ = std::move(outcome.profile);
  backend_ = std::move(outcome.backend);
  state_ = State::started;
  JobList held = held_.take_all();
  lock.unlock();
  hand_over(held, *backend_);
}

void GpuLauncher::fail(GpuProblem problem) noexcept {
  std::unique_lock lock(mutex_);
  if (state_ == State::failed) return;
  const bool is_news = problem_.exchange(problem.text) != problem.text && state_ == State::starting;
  state_ = problem.is_shortage() ? State::idle : State::failed;
  next_start_.lengthen();
  JobList held = held_.take_all();
  lock.unlock();
  if (is_news && has_driver_ && problem.kind != GpuProblem::Kind::stopped)
    report_loss(problem.text);
  held.fail_all(Status::unavailable, problem.text);
}

const char* GpuLauncher::describe() const {
  const State state = state_;
  if (state == State::starting) return "starting";
  const char* problem = state == State::started ? backend_->problem().text : problem_.load();
  if (problem != nullptr) return problem;
  return state == State::started ? "ready" : "idle";
}

const char* GpuLauncher::card_problem(size_t index) const {
  return started() ? backend_->card_problem(index).text : nullptr;
}

void GpuLauncher::submit(Jobs jobs) noexcept {
  if (!started()) {
    start();
    std::unique_lock lock(mutex_);
    if (state_ == State::starting) {
      JobList refused = held_.push(jobs);
      lock.unlock();
      return refused.fail_all(Status::overloaded, JobQueue::kFullReason);
    }
  }
  if (started()) return backend_->submit(jobs);
  for (Job* job : jobs) job->finish(Status::unavailable, problem_);
}

void GpuLauncher::drop_cancelled() noexcept {
  if (started()) return backend_->drop_cancelled();
  std::unique_lock lock(mutex_);
  JobList cancelled = held_.take_cancelled();
  lock.unlock();
  cancelled.fail_all(Status::cancelled);
}

// The link's lock keeps out a start that is just ending, and another thread that stops.
void GpuLauncher::stop() noexcept {
  const std::lock_guard lock(link_->mutex);
  link_->launcher = nullptr;
  fail(kGpuStopped);
  if (backend_) backend_->stop();
}

void GpuLauncher::clear_cache() noexcept {
  if (started()) backend_->clear_cache();
}

BackendStats GpuLauncher::stats() const noexcept {
  return started() ? backend_->stats() : BackendStats{};
}

}  // namespace hashgrove
