#include "provider/openssl/async_wait.h"

#include <openssl/async.h>
#include <poll.h>

#include "provider/base/events.h"
#include "provider/base/host_hooks.h"
#include "provider/base/no_cancellation.h"
#include "provider/base/wakeup.h"
#include "provider/engine/detached_task.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

using namespace std::chrono_literals;

// What one ASYNC_WAIT_CTX has of ours. It ends with the context, whose job may still be paused:
// SSL_free() never resumes one.
class Channel final : DetachedTask::Listener {
 public:
  // Null if the process is out of descriptors. The caller then blocks, which is slower but works.
  static Channel* of(ASYNC_WAIT_CTX* context, Engine& engine, const Task& first) {
    OSSL_ASYNC_FD descriptor = -1;
    void* known = nullptr;
    if (ASYNC_WAIT_CTX_get_fd(context, &kKey, &descriptor, &known) != 0)
      return static_cast<Channel*>(known);
    auto channel = std::make_unique<Channel>(context);
    try {
      descriptor = channel->open(engine, first);
    } catch (const Error&) {
      return nullptr;
    }
    const auto destroy = [](ASYNC_WAIT_CTX*, const void*, OSSL_ASYNC_FD, void* data) {
      const NoCancellation no_cancellation;
      delete static_cast<Channel*>(data);
    };
    if (ASYNC_WAIT_CTX_set_wait_fd(context, &kKey, descriptor, channel.get(), destroy) == 0)
      throw std::bad_alloc();
    return channel.release();
  }

  explicit Channel(ASYNC_WAIT_CTX* context) : context_(context) {}

  void run(Engine& engine, Task& task) {
    callback_ = current_callback();
    if (callback_.function != nullptr) ASYNC_WAIT_CTX_set_status(context_, ASYNC_STATUS_OK);
    task.watch = callback_.function == nullptr ? watch_ : nullptr;
    set_alarm(task);
    task_.emplace(engine, task, static_cast<Listener&>(*this));
    // Nothing that needs freeing stays on this stack, which may never unwind.
    task.watch.reset();
    task.held.reset();
    if (watch_) engine.read_answers();
    // It pauses at least once, so that each wake-up is answered by a resumption. Resumptions may
    // also come early.
    for (unsigned futile_pauses = 0;;) {
      futile_pauses = pause() ? 0 : futile_pauses + 1;
      fetch_stack();
      if (futile_pauses >= kFutilePausesBeforeSleep) sleep();
      if (!task_->inherited()) {
        set_alarm(task);
        if (watch_) engine.read_answers();
        if (Clock::now() >= task.deadline) task_->cancel();
      }
      if (task_->collect(task)) break;
      // A host that takes its callback away has lost interest, and wants the job to unwind.
      if (callback_.function != nullptr && current_callback().function == nullptr) {
        task.status = Status::cancelled;
        break;
      }
    }
    const bool shared_with_parent = task_->inherited();
    task_.reset();
    if (!shared_with_parent) alarm_ ? alarm_->clear() : wakeup_->clear();
  }

 private:
  struct Callback {
    ASYNC_callback_fn function = nullptr;
    void* argument = nullptr;
  };

  static constexpr char kKey = 0;
  static constexpr unsigned kFutilePausesBeforeSleep = 8;

  // An alarm costs more to signal, so a context that signs other things than handshakes has none.
  int open(Engine& engine, const Task& first) {
    const bool has_callback = current_callback().function != nullptr;
    if (!has_callback && engine.needs_watch()) {
      alarm_ = watch_ = std::make_shared<AnswerWatch>();
    } else if (!has_callback && (first.is_handshake || first.operation != Operation::sign)) {
      alarm_ = std::make_shared<Alarm>();
    } else {
      wakeup_.emplace();
    }
    return descriptor();
  }

  // It takes back a signal, so the task must be looked at afterwards.
  void set_alarm(const Task& task) const {
    if (!watch_ && !task.is_handshake) return;
    const Clock::duration left = task.deadline - Clock::now();
    if (!alarm_) {
      if (left > 0ms) ask_host_to_resume_in(std::chrono::ceil<std::chrono::milliseconds>(left));
    } else if (watch_ && (left <= 0ms || left > AnswerWatch::kTick)) {
      alarm_->ring_in(AnswerWatch::kTick);
    } else {
      alarm_->ring_in(std::max<Clock::duration>(left, 0ms));
    }
  }

  int descriptor() const { return alarm_ ? alarm_->descriptor() : wakeup_->descriptor(); }

  Callback current_callback() const {
    Callback callback;
    ASYNC_WAIT_CTX_get_callback(context_, &callback.function, &callback.argument);
    return callback;
  }

  // While pausing is blocked, OpenSSL reports success at once. Only the time tells.
  static bool pause() {
    const Clock::time_point start = Clock::now();
    return NoCancellation::lifted(ASYNC_pause_job) != 0 && Clock::now() - start > 5us;
  }

  // Among many jobs, one that resumes has lost its stack from the caches. Fetching the lines all at
  // once is far quicker than missing each in turn.
  static void fetch_stack() {
    constexpr ptrdiff_t kLine = 64, kBelow = 4096, kAbove = 2048;
    const auto* frame = static_cast<const char*>(__builtin_frame_address(0));
    for (ptrdiff_t offset = kAbove; offset > -kBelow; offset -= kLine)
      __builtin_prefetch(frame + offset, 1);
  }

  // Briefly, since this may also be a host that resumes a few jobs in a tight loop.
  void sleep() const {
    pollfd event{descriptor(), POLLIN, 0};
    poll(&event, 1, 5);
  }

  void task_ended() noexcept override {
    alarm_ ? alarm_->signal() : wakeup_->signal();
    if (callback_.function != nullptr) callback_.function(callback_.argument);
  }

  ASYNC_WAIT_CTX* context_;
  std::optional<Wakeup> wakeup_;  // or an alarm
  std::shared_ptr<const Alarm> alarm_;
  std::shared_ptr<const AnswerWatch> watch_;  // the alarm, if it is one
  Callback callback_;
  std::optional<DetachedTask> task_;
};

void wait_for_task(Engine& engine, Task& task) {
  ASYNC_JOB* job = ASYNC_get_current_job();
  ASYNC_WAIT_CTX* context = job != nullptr ? ASYNC_get_wait_ctx(job) : nullptr;
  if (job != nullptr && host_has_abandoned()) throw Error(Reason::cancelled);
  if (Channel* channel = context != nullptr ? Channel::of(context, engine, task) : nullptr) {
    channel->run(engine, task);
  } else {
    engine.run(task);
  }
  if (task.status == Status::cancelled && Clock::now() >= task.deadline)
    throw Error(Reason::overloaded, "the handshake has waited for max_wait_ms");
  throw_if_failed(task);
}

}  // namespace

void run_task(ProviderContext& provider, Task& task) {
  Engine& engine = provider.runtime().engine();
  try {
    wait_for_task(engine, task);
  } catch (const Error& error) {
    if (task.is_handshake && error.reason() == Reason::overloaded)
      ++engine.service().unreported_overloads;
    throw;
  }
  if (task.operation == Operation::sign)
    report_signer(kPlaceNames[static_cast<size_t>(task.place)]);
}

void answer_user_problem(const KeyObject& key, OSSL_PARAM params[]) {
  constexpr std::string_view kStart = HASHGROVE_PROBLEM_FOR_USER;
  for (OSSL_PARAM* param = params; param != nullptr && param->key != nullptr; ++param) {
    if (!std::string_view(param->key).starts_with(kStart)) continue;
    std::string problem;
    try {
      key.provider.runtime().keyring().check_user(key.key(), find_user(param->key + kStart.size()));
    } catch (const Error& error) {
      if (error.reason() != Reason::backend_unavailable) problem = error.message();
    }
    problem.resize(std::min(problem.size(), std::max<size_t>(param->data_size, 1) - 1));
    check_type(OSSL_PARAM_set_utf8_string(param, problem.c_str()), param->key);
  }
}

void answer_handshake_problem(const KeyObject& key, OSSL_PARAM params[]) {
  if (OSSL_PARAM_locate(params, HASHGROVE_HANDSHAKE_PROBLEM) == nullptr || key.algorithm.tall())
    return;
  constexpr const char* kWords[] = {"", "down", "overloaded"};
  const protocol::Health health =
      handshake_health(key.provider.runtime().engine(), key.algorithm.params(), !key.has_secret());
  answer(params, HASHGROVE_HANDSHAKE_PROBLEM, kWords[static_cast<size_t>(health)]);
}

}  // namespace hashgrove::provider
