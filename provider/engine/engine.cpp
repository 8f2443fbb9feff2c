#include "provider/engine/engine.h"

#include <algorithm>

#include "cpu/core/contract/latch.h"
#include "cpu/core/contract/work.h"
#include "cpu/threads/machine.h"
#include "provider/base/events.h"

namespace hashgrove {
namespace {

using namespace std::chrono_literals;

// CUDA takes about half a second to start, and 550 MB. Under `auto` it starts once the CPU has
// done about a core-second of work, in several jobs, in a process that has been at it for a while.
constexpr uint64_t kWorkBeforeGpu = 60'000'000;
constexpr uint64_t kJobsBeforeGpu = 8;
constexpr auto kTimeBeforeGpu = 1s;

constexpr size_t kGpuWindow = 32768;
constexpr size_t kServiceWindow = 1024;
constexpr double kLongestSpunWork = 32e6;
constexpr unsigned kMaxSpinners = 2;
constexpr unsigned kTriesOnOneUnit = cpu::UnitHealth::kStrikes;

cpu::CpuOptions cpu_options(const Settings& settings) {
  const std::optional<cpu::Isa> isa = cpu::find_isa(settings.isa);
  if (!isa) throw Error(Reason::invalid_setting, "this processor lacks " + settings.isa);
  return {*isa, settings.threads != 0 ? settings.threads : cpu::allowed_cpus(),
          settings.threads == 0, settings.cache_mib << 20, settings.masking};
}

}  // namespace

Engine::Engine(const Settings& settings)
    : settings_(settings),
      cpu_(cpu_options(settings)),
      // With a margin, or a full queue would reach each handshake just as it expires.
      handshakes_(std::chrono::milliseconds(settings.max_wait_ms) * 0.75,
                  2 * size_t{cpu_.pool().threads()}),
      gpu_(settings, cpu_.pool().threads()),
      service_(settings),
      buffers_(gpu_) {}

// The CPU goes last, because it takes over what the others drop.
Engine::~Engine() {
  service_.stop();
  gpu_.stop();
  cpu_.stop();
}

void Engine::submit(Jobs tasks, size_t expected) noexcept {
  if (!tasks.empty())
    accept(tasks, choose(static_cast<Task&>(*tasks[0]), std::max(expected, tasks.size())));
}

void Engine::run(Task& task) noexcept {
  Latch latch(1);
  task.owner = &latch;
  task.on_done = Latch::count_down_owner;
  const Clock::duration spin = worthwhile_spin(*task.params, task.operation, 1);
  const Place place = choose(task, 1);
  // CUDA would change the host thread's context, and overrun a small stack.
  task.may_run_here = place != Place::cuda;
  std::atomic<bool> late{false};
  if (task.is_handshake) task.cancelled = &late;
  Job* const one[] = {&task};
  accept(one, place);
  const Clock::duration own_spin = waiters_++ < kMaxSpinners ? spin : Clock::duration{};
  if (task.is_handshake && !latch.wait_for(task.deadline - Clock::now(), 0, own_spin)) {
    late = true;
    drop_cancelled();
  }
  latch.wait(0, own_spin);
  --waiters_;
  if (task.is_handshake) task.cancelled = nullptr;
  task.owner = nullptr;
  task.may_run_here = false;
}

void Engine::drop_cancelled() noexcept {
  service_.drop_cancelled();
  gpu_.drop_cancelled();
  cpu_.drop_cancelled();
}

size_t Engine::window(const Params& params, Operation operation, size_t expected) {
  switch (choose(params, operation, expected)) {
    case Place::cuda:
      return kGpuWindow;
    case Place::service:
      return kServiceWindow;
    default:
      return size_t{4} * cpu_.pool().threads() * (operation == Operation::sign ? 1 : cpu::kLanes);
  }
}

Clock::duration Engine::worthwhile_spin(const Params& params, Operation operation,
                                        size_t count) const {
  const bool brief = static_cast<double>(count) * job_cost(params, operation) < kLongestSpunWork;
  return gpu_.ready() && brief ? Clock::duration(3ms) : Clock::duration{};
}

void Engine::count_fault(const char* where) noexcept {
  ++counters_.faults;
  report_event(Event::fault, where);
}

void Engine::count_cpu_fault(const char* where) noexcept {
  count_fault(where);
  if (cpu_.health().now().stage() == cpu::UnitHealth::sound) return;
  report_event(Event::cpu_unit_lost,
               cpu_.out_of_service() ? cpu_.problem() : "the portable code takes over");
}

void Engine::report_fault() noexcept {
  count_fault("two computations of one result differ");
  cpu_.clear_cache();
  gpu_.clear_cache();
}

size_t Engine::in_flight() const {
  return counters_.in_flight(Operation::keygen) + counters_.in_flight(Operation::sign) +
         counters_.in_flight(Operation::verify);
}

NamedCounts Engine::name_counters(const Counters& counters, const BackendStats& totals) {
  NamedCounts named = {
      {"fallbacks", counters.fallbacks},     {"faults", counters.faults},
      {"batches", totals.batches},           {"batched-jobs", totals.batched_jobs},
      {"cache-hits", totals.cache_hits},     {"cache-misses", totals.cache_misses},
      {"cache-bytes", totals.cache_bytes},   {"cache-unfilled", totals.cache_unfilled},
      {"cache-faults", totals.cache_faults}, {"verified-in-place", totals.pinned_jobs}};
  for (size_t place = 0; place < kPlaceCount; ++place) {
    for (size_t op = 0; op < kOperationCount; ++op) {
      named.emplace_back(std::string(kPlaceNames[place]) + "-" + kOperationNames[op],
                         counters.completed(static_cast<Place>(place), static_cast<Operation>(op)));
    }
  }
  return named;
}

BackendStats Engine::stats() const { return cpu_.stats() += gpu_.stats(); }

Place Engine::choose(const Task& task, size_t expected) noexcept {
  return task.held ? Place::service : choose(*task.params, task.operation, expected);
}

Place Engine::choose(const Params& params, Operation operation, size_t expected) noexcept {
  if (settings_.backend) return *settings_.backend;
  if (settings_.masking && operation != Operation::verify) return Place::cpu;
  if (!settings_.service.empty()) {
    return operation == Operation::sign && service_.worth_trying() ? Place::service : Place::cpu;
  }
  if (!gpu_.ready()) return Place::cpu;
  const uint32_t crossover =
      gpu_.profile().crossover[set_index(params)][static_cast<size_t>(operation)];
  return expected >= crossover || counters_.in_flight(operation) + expected >= crossover
             ? Place::cuda
             : Place::cpu;
}

void Engine::note_cpu_work(const Params& params, Operation operation, size_t count) noexcept {
  if (settings_.backend || settings_.masking) return;
  if (!settings_.service.empty()) {
    if (operation != Operation::sign) return;
    counters_.fallbacks += count;
    report_event(Event::fell_back, "the service is not answering");
    return service_.count_fallbacks(count);
  }
  const auto work = static_cast<uint64_t>(job_cost(params, operation)) * count;
  const bool enough_jobs = (cpu_jobs_ += count) >= kJobsBeforeGpu;
  if ((cpu_work_ += work) >= kWorkBeforeGpu && enough_jobs &&
      Clock::now() - created_ >= kTimeBeforeGpu) {
    gpu_.start();
  }
}

void Engine::accept(Jobs tasks, Place place) noexcept {
  const auto& first = static_cast<const Task&>(*tasks[0]);
  for (Job* job : tasks) {
    auto& task = static_cast<Task&>(*job);
    task.engine = this;
    task.mismatches = 0;
    task.checked = task.operation != Operation::verify && (task.checked || settings_.fault_check);
  }
  if (place == Place::cpu) note_cpu_work(*first.params, first.operation, tasks.size());
  // A key's holder masks and checks for itself.
  if (first.operation == Operation::verify || first.held) return dispatch(tasks, place);

  if (settings_.masking && place != Place::cpu) {
    for (Job* job : tasks)
      job->finish(Status::refused, "masking = on, and only the CPU back end can mask");
  } else {
    dispatch(tasks, place);
  }
}

void Engine::dispatch(Jobs tasks, Place place) noexcept {
  counters_.count_started(tasks[0]->operation, tasks.size());
  for (Job* job : tasks) {
    auto& task = static_cast<Task&>(*job);
    task.callers_on_done = std::exchange(task.on_done, job_done);
    task.place = place;
  }
  backend(place).submit(tasks);
}

Backend& Engine::backend(Place place) noexcept {
  if (place == Place::cuda) return gpu_;
  if (place == Place::service) return service_;
  return cpu_;
}

bool Engine::may_fall_back(const Task& task) const {
  return task.place != Place::cpu && !settings_.backend && !task.held;
}

// After a mismatch. The service has had all its tries by the time that it reports one.
bool Engine::try_again(Task& task) noexcept {
  task.place == Place::cpu ? count_cpu_fault(task.reason) : count_fault(task.reason);
  const unsigned mismatches = ++task.mismatches;
  if (may_fall_back(task) && (task.place == Place::service || mismatches >= kTriesOnOneUnit)) {
    fall_back(task);
    return true;
  }
  if (task.place == Place::service || mismatches >= 2 * kTriesOnOneUnit) return false;
  // One mismatch casts no doubt on trees that were computed twice. Two in one job do.
  if (mismatches == 2) backend(task.place).clear_cache();
  task.may_run_here = false;
  Job* const one[] = {&task};
  backend(task.place).submit(one);
  return true;
}

void Engine::fall_back(Task& task) noexcept {
  ++counters_.fallbacks;
  if (task.place == Place::service) service_.count_fallbacks(1);
  report_event(Event::fell_back, task.reason);
  task.place = Place::cpu;
  task.may_run_here = false;  // this may be a thread that others are waiting for
  Job* const one[] = {&task};
  cpu_.submit(one);
}

void Engine::job_done(Job& job) noexcept {
  auto& task = static_cast<Task&>(job);
  Engine& engine = *task.engine;
  if (task.status == Status::fault_detected && engine.try_again(task)) return;
  if (engine.may_fall_back(task) && worth_retrying(task.status)) return engine.fall_back(task);
  if (task.status <= Status::bad_signature) {
    engine.counters_.count_completed(task.place, task.operation);
    if (task.place != Place::cpu)
      report_event(Event::returned, kPlaceNames[static_cast<size_t>(task.place)]);
  } else {
    engine.counters_.count_other_end(task.operation);
  }
  task.on_done = task.callers_on_done;
  task.on_done(task);
}

}  // namespace hashgrove
