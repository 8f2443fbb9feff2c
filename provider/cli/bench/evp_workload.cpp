// Workloads through EVP, as an application drives the provider.

#include <openssl/async.h>
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include <algorithm>
#include <future>

#include "provider/base/error.h"
#include "provider/cli/bench/workload.h"
#include "provider/cli/common/private_library.h"

namespace hashgrove::cli {
namespace {

using KeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;

// Repeats one operation, with contexts of its own.
class Caller {
 public:
  Caller(OSSL_LIB_CTX* library, const Params& params, Operation operation, EVP_PKEY* key,
         uint64_t number)
      : library_(library),
        params_(params),
        operation_(operation),
        message_{number},
        signature_(params.signature_bytes()) {
    if (key == nullptr || operation == Operation::keygen) {
      generator_.reset(EVP_PKEY_CTX_new_from_name(library, params.name, nullptr));
      succeed(generator_ ? EVP_PKEY_keygen_init(generator_.get()) : 0);
      succeed(generate());
    } else {
      succeed(EVP_PKEY_up_ref(key));
      key_.reset(key);
    }
    if (operation != Operation::verify) return;
    succeed(sign());
    context_.reset(EVP_MD_CTX_new());
    started_ = false;
  }

  EVP_PKEY* key() const { return key_.get(); }

  int call() {
    if (operation_ == Operation::keygen) return generate();
    if (operation_ == Operation::sign) return sign();
    return start(EVP_DigestVerifyInit_ex) &&
           EVP_DigestVerify(context_.get(), signature_.data(), signature_.size(), message().data(),
                            message().size()) == 1;
  }

  void check() const {
    const bool made = operation_ == Operation::keygen;
    uint8_t key[4 * kMaxN];
    succeed(EVP_PKEY_get_octet_string_param(
        key_.get(), made ? OSSL_PKEY_PARAM_PRIV_KEY : OSSL_PKEY_PARAM_PUB_KEY, key, sizeof key,
        nullptr));
    if (made) return check_key(params_, key);
    check_signature(params_, key, message(), signature_.data());
  }

 private:
  Bytes message() const { return {reinterpret_cast<const uint8_t*>(message_), sizeof message_}; }

  // Given no key, OpenSSL reuses the context's.
  bool start(decltype(EVP_DigestSignInit_ex)& initialize) {
    EVP_PKEY* key = std::exchange(started_, true) ? nullptr : key_.get();
    return initialize(context_.get(), nullptr, nullptr, library_, nullptr, key, nullptr) > 0;
  }

  int generate() {
    EVP_PKEY* key = nullptr;
    const int result = EVP_PKEY_generate(generator_.get(), &key);
    key_.reset(key);
    return result;
  }

  int sign() {
    ++message_[1];
    size_t size = signature_.size();
    return start(EVP_DigestSignInit_ex) && EVP_DigestSign(context_.get(), signature_.data(), &size,
                                                          message().data(), message().size()) > 0;
  }

  OSSL_LIB_CTX* library_;
  const Params& params_;
  Operation operation_;
  KeyContext generator_;
  PKey key_;
  DigestContext context_{EVP_MD_CTX_new()};
  bool started_ = false;
  uint64_t message_[4];
  std::vector<uint8_t> signature_;
};

// One thread's async jobs, resumed through their wait descriptors.
class AsyncLoop {
 public:
  explicit AsyncLoop(std::span<Caller> callers) : jobs_(callers.size()) {
    for (size_t i = 0; i < callers.size(); ++i) jobs_[i].caller = &callers[i];
  }

  // Returns each call's time.
  std::vector<double> run(Clock::time_point deadline) {
    deadline_ = deadline;
    running_ = jobs_.size();
    for (AsyncJob& job : jobs_) drive(job);
    while (running_ != 0) {
      epoll_event events[64];
      const int count = epoll_wait(poller_.get(), events, std::size(events), -1);
      for (int i = 0; i < count; ++i) drive(*static_cast<AsyncJob*>(events[i].data.ptr));
    }
    const std::string errors = openssl_errors();
    ASYNC_cleanup_thread();
    if (failed_) throw std::runtime_error(errors);
    return std::move(times_);
  }

 private:
  struct AsyncJob {
    Caller* caller = nullptr;
    ASYNC_JOB* job = nullptr;
    Owned<ASYNC_WAIT_CTX, ASYNC_WAIT_CTX_free> wait{ASYNC_WAIT_CTX_new()};
    bool watched = false;
    Clock::time_point started;
  };

  void drive(AsyncJob& job) {
    const auto body = [](void* caller) { return (*static_cast<Caller**>(caller))->call(); };
    do {
      if (job.job == nullptr) job.started = Clock::now();
      int result = 0;
      const int state = ASYNC_start_job(&job.job, job.wait.get(), &result, body,
                                        static_cast<void*>(&job.caller), sizeof(Caller*));
      if (state == ASYNC_PAUSE) return watch(job);
      failed_ = failed_ || state != ASYNC_FINISH || result <= 0;
      times_.push_back(Seconds(Clock::now() - job.started).count());
    } while (!failed_ && Clock::now() < deadline_);
    --running_;
  }

  void watch(AsyncJob& job) {
    if (std::exchange(job.watched, true)) return;
    OSSL_ASYNC_FD descriptor = -1;
    size_t count = 0;
    ASYNC_WAIT_CTX_get_all_fds(job.wait.get(), &descriptor, &count);
    epoll_event event{EPOLLIN, {&job}};
    if (epoll_ctl(poller_.get(), EPOLL_CTL_ADD, descriptor, &event) != 0)
      throw_system_error("watching a job");
  }

  std::vector<AsyncJob> jobs_;
  Descriptor poller_{epoll_create1(EPOLL_CLOEXEC)};
  Clock::time_point deadline_;
  size_t running_ = 0;
  bool failed_ = false;
  std::vector<double> times_;
};

class EvpWorkload final : public Workload {
 public:
  EvpWorkload(const NamedValues* settings, const Params& params, Operation operation,
              const EvpLoad& load)
      : library_(export_settings(settings)), jobs_per_thread_(load.async_jobs_per_thread) {
    const PKey given = load.key_file.empty() ? nullptr : read_key(load.key_file, params);
    const size_t count = std::max<size_t>(1, load.async_threads * jobs_per_thread_);
    callers_.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      callers_.emplace_back(library_.get(), params, operation,
                            i == 0 ? given.get() : callers_[0].key(), i);
    }
    // Each paused job has a descriptor.
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
      limit.rlim_cur = limit.rlim_max;
      setrlimit(RLIMIT_NOFILE, &limit);
    }
  }

  Timing time(Seconds duration) override {
    if (jobs_per_thread_ != 0) return run_async(duration);
    return time_calls(duration, 1, [this] { succeed(callers_[0].call()); });
  }

  void check() override {
    for (size_t i = 0; i < callers_.size(); i += jobs_per_thread_ + 1) callers_[i].check();
  }

  uint64_t counter(const char* name) override {
    return provider_counter(library_.hashgrove(), name);
  }

 private:
  PKey read_key(const std::string& path, const Params& params) const {
    const Owned<BIO, BIO_free> file(BIO_new_file(path.c_str(), "r"));
    PKey key(file ? PEM_read_bio_PrivateKey_ex(file.get(), nullptr, nullptr, nullptr,
                                               library_.get(), nullptr)
                  : nullptr);
    succeed(key != nullptr ? 1 : 0);
    if (EVP_PKEY_is_a(key.get(), params.name) != 1)
      throw Error(Reason::invalid_key, path + " is not for " + params.name + "; see --set");
    return key;
  }

  Timing run_async(Seconds duration) {
    const Clock::time_point start = Clock::now();
    const Clock::time_point deadline =
        start + std::chrono::duration_cast<Clock::duration>(duration);
    std::vector<std::future<std::vector<double>>> threads;
    for (size_t first = 0; first < callers_.size(); first += jobs_per_thread_) {
      const std::span share = std::span(callers_).subspan(first, jobs_per_thread_);
      threads.push_back(std::async(std::launch::async,
                                   [share, deadline] { return AsyncLoop(share).run(deadline); }));
    }
    std::vector<double> times;
    for (auto& thread : threads) std::ranges::copy(thread.get(), std::back_inserter(times));
    const auto calls = static_cast<double>(times.size());
    return Timing::from(std::move(times), calls, Clock::now() - start);
  }

  PrivateLibrary library_;
  size_t jobs_per_thread_;
  std::vector<Caller> callers_;
};

}  // namespace

void succeed(int result) {
  if (result <= 0) throw std::runtime_error(openssl_errors());
}

bool export_settings(const NamedValues* settings) {
  if (settings == nullptr) return false;
  for (auto [name, value] : *settings) {
    std::ranges::transform(name, name.begin(),
                           [](char c) { return static_cast<char>(std::toupper(c)); });
    setenv(("HASHGROVE_" + name).c_str(), value.c_str(), 1);
  }
  return true;
}

std::unique_ptr<Workload> evp_workload(const NamedValues* settings, const Params& params,
                                       Operation operation, const EvpLoad& load) {
  return std::make_unique<EvpWorkload>(settings, params, operation, load);
}

bool stock_has_slh_dsa() {
  const QuietErrors quiet;
  const PrivateLibrary library(false);
  return KeyContext(EVP_PKEY_CTX_new_from_name(library.get(), kSets[0].name, nullptr)) != nullptr;
}

}  // namespace hashgrove::cli
