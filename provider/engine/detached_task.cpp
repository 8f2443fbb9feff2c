#include "provider/engine/detached_task.h"

#include "cpu/core/contract/work.h"
#include "provider/base/error.h"
#include "provider/base/forks.h"

namespace hashgrove {
namespace {

// A GPU answers, and so replaces the guess, before many handshakes can arrive.
HandshakeLimit::Seconds guess_interval(Engine& engine, const Params& params) {
  constexpr double kFastCoresHashRate = 60e6;
  return HandshakeLimit::Seconds(job_cost(params, Operation::sign) /
                                 (kFastCoresHashRate * engine.cpu().pool().threads()));
}

}  // namespace

protocol::Health handshake_health(Engine& engine, const Params& params, bool held) {
  using protocol::Health;
  const Settings& settings = engine.settings();
  if (!settings.service.empty() &&
      (held || !settings.backend || settings.backend == Place::service)) {
    const Health health = engine.service_health();
    const bool cpu_takes_over = health == Health::down && !held && !settings.backend;
    if (health != Health::well && !cpu_takes_over) return health;
  }
  return engine.handshakes().would_admit(guess_interval(engine, params)) ? Health::well
                                                                         : Health::overloaded;
}

struct DetachedTask::State {
  Task task;
  std::unique_ptr<uint8_t[]> signature;
  std::atomic<bool> cancelled{false};
  std::shared_ptr<State> back_ends_share;
  std::mutex mutex;
  Listener* listener = nullptr;
  bool running = true;
};

DetachedTask::DetachedTask(Engine& engine, Task& task, Listener& listener)
    : engine_(engine), forks_(fork_count()), state_(std::make_shared<State>()) {
  const Params& params = *task.params;
  Task& copy = state_->task = task;
  if (task.operation != Operation::keygen) {
    state_->signature = std::make_unique_for_overwrite<uint8_t[]>(params.signature_bytes());
    copy.body = state_->signature.get() + params.n;
  }
  if (task.operation == Operation::verify) std::copy_n(task.body, params.body_bytes(), copy.body);
  if (task.is_handshake && !engine.handshakes().admit(guess_interval(engine, params), Clock::now()))
    throw Error(Reason::overloaded, "the handshake would wait longer than max_wait_ms");
  wipe(task.input.sk_seed, sizeof task.input.sk_seed);
  copy.cancelled = &state_->cancelled;
  copy.owner = state_.get();
  copy.on_done = ended;
  state_->listener = &listener;
  state_->back_ends_share = state_;
  Job* const one[] = {&copy};
  engine.submit(one);
}

DetachedTask::~DetachedTask() {
  if (inherited()) return;
  Lock lock(state_->mutex);
  state_->listener = nullptr;
  if (!state_->running) return;
  lock.unlock();
  cancel();
}

void DetachedTask::cancel() {
  if (!state_->cancelled.exchange(true)) engine_.drop_cancelled();
}

bool DetachedTask::inherited() const { return forks_ != fork_count(); }

bool DetachedTask::collect(Task& task) const {
  if (inherited()) {
    task.status = Status::unavailable;
    task.reason = "the process forked while the job was paused";
    return true;
  }
  if (const Lock lock(state_->mutex); state_->running) return false;
  Task& copy = state_->task;
  task.status = copy.status;
  task.reason = copy.reason;
  task.place = copy.place;
  task.held = copy.held;
  task.refusal = copy.refusal;
  if (copy.status == Status::ok)
    std::copy_n(copy.answer().data(), copy.answer().size(), task.answer().data());
  return true;
}

// The listener runs under the lock, so that it cannot be freed meanwhile.
void DetachedTask::ended(Job& job) noexcept {
  const std::shared_ptr<State> state = std::move(static_cast<State*>(job.owner)->back_ends_share);
  Task& task = state->task;
  wipe(task.input.sk_seed, sizeof task.input.sk_seed);
  if (task.is_handshake) task.engine->handshakes().leave(task.status == Status::ok, Clock::now());
  const Lock lock(state->mutex);
  state->running = false;
  if (state->listener != nullptr) state->listener->task_ended();
}

}  // namespace hashgrove
