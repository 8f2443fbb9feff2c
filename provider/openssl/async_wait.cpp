#include "provider/openssl/async_wait.h"

#include <openssl/async.h>

#include "provider/base/wakeup.h"

namespace hashgrove::provider {
namespace {

// The link between one ASYNC_WAIT_CTX and the back ends. SSL_free() never resumes a paused job, so
// this owns all that a back end touches, and it lives until both sides have let go of it.
class Channel {
 public:
  // Null if the process is out of descriptors. The caller then blocks, which is slower but works.
  static Channel* of(ASYNC_WAIT_CTX* wait_context) {
    OSSL_ASYNC_FD descriptor = -1;
    void* known = nullptr;
    if (ASYNC_WAIT_CTX_get_fd(wait_context, &kKey, &descriptor, &known) != 0)
      return static_cast<Channel*>(known);
    std::unique_ptr<Channel> channel;
    try {
      channel = std::make_unique<Channel>();
    } catch (const Error&) {
      return nullptr;
    }
    if (ASYNC_WAIT_CTX_set_wait_fd(wait_context, &kKey, channel->wakeup_.descriptor(),
                                   channel.get(), abandon) == 0) {
      throw std::bad_alloc();
    }
    return channel.release();
  }

  void run(Engine& engine, ASYNC_WAIT_CTX* wait_context, Task& caller) {
    start(engine, wait_context, caller);
    // It pauses at least once, so that each wake-up is answered by a resumption. Resumptions may
    // also come early.
    bool paused = true;
    do {
      paused = paused && ASYNC_pause_job() != 0;
      if (!paused) std::this_thread::yield();
    } while (!collect());
    caller.status = task_.status;
    caller.reason = task_.reason;
    caller.place = task_.place;
    if (task_.status == Status::ok) std::ranges::copy(task_.output(), caller.output().begin());
    body_.reset();
  }

 private:
  static constexpr char kKey = 0;

  void start(Engine& engine, ASYNC_WAIT_CTX* wait_context, Task& caller) {
    const size_t size = caller.params->body_bytes();
    if (caller.operation != Operation::keygen)
      body_ = std::make_unique_for_overwrite<uint8_t[]>(size);
    if (caller.operation == Operation::verify) std::copy_n(caller.body, size, body_.get());
    task_ = caller;
    wipe(caller.input.sk_seed, sizeof caller.input.sk_seed);  // its stack may never unwind
    task_.body = body_.get();
    task_.owner = this;
    task_.on_done = complete;
    if (ASYNC_WAIT_CTX_get_callback(wait_context, &callback_, &callback_argument_) == 0)
      callback_ = nullptr;
    if (callback_ != nullptr) ASYNC_WAIT_CTX_set_status(wait_context, ASYNC_STATUS_OK);
    running_ = true;
    forks_ = fork_count();
    Job* const one[] = {&task_};
    engine.submit(one);
  }

  bool collect() {
    if (forks_ != fork_count()) {
      task_.status = Status::unavailable;
      task_.reason = "the process forked while the job was paused";
      return true;
    }
    const std::lock_guard lock(mutex_);
    if (!running_) wakeup_.clear();
    return !running_;
  }

  // The callback runs under the lock, so that its argument cannot be freed meanwhile.
  static void complete(Job& task) noexcept {
    auto* channel = static_cast<Channel*>(task.owner);
    wipe(task.input.sk_seed, sizeof task.input.sk_seed);
    std::unique_lock lock(channel->mutex_);
    channel->running_ = false;
    if (channel->abandoned_) {
      lock.unlock();
      delete channel;
      return;
    }
    channel->wakeup_.signal();
    if (channel->callback_ != nullptr) channel->callback_(channel->callback_argument_);
  }

  static void abandon(ASYNC_WAIT_CTX*, const void*, OSSL_ASYNC_FD, void* data) noexcept {
    auto* channel = static_cast<Channel*>(data);
    if (channel->forks_ == fork_count()) {
      const std::lock_guard lock(channel->mutex_);
      channel->abandoned_ = true;
      if (channel->running_) return;
    }
    delete channel;
  }

  Wakeup wakeup_;
  Task task_;
  std::unique_ptr<uint8_t[]> body_;
  ASYNC_callback_fn callback_ = nullptr;
  void* callback_argument_ = nullptr;
  uint64_t forks_ = fork_count();
  std::mutex mutex_;
  bool running_ = false;
  bool abandoned_ = false;
};

}  // namespace

void run_task(ProviderContext& provider, Task& task) {
  Engine& engine = provider.runtime().engine();
  ASYNC_JOB* job = ASYNC_get_current_job();
  ASYNC_WAIT_CTX* wait_context = job != nullptr ? ASYNC_get_wait_ctx(job) : nullptr;
  if (Channel* channel = wait_context != nullptr ? Channel::of(wait_context) : nullptr) {
    channel->run(engine, wait_context, task);
  } else {
    // An async job's stack is too small to hash on, and another libcrypto's jobs cannot be seen.
    engine.run(task, job == nullptr && provider.shares_libcrypto());
  }
  throw_if_failed(task);
}

}  // namespace hashgrove::provider
