// Hosts that limit threads, stacks, descriptors and system calls. Each test ends its own process.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <openssl/pem.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "test/cpp/support/paused_signing.h"
#include "test/cpp/support/service_fixture.h"

namespace hashgrove::test {
namespace {

using namespace std::chrono_literals;

constexpr uid_t kNobody = 65534;

class HardenedHost : public testing::Test {
 protected:
  ~HardenedHost() override {
    if (service_ == 0) return;
    kill(service_, SIGKILL);
    waitpid(service_, nullptr, 0);
    unsetenv("HASHGROVE_SERVICE");
  }

  // In a process of its own, so that the limits are the client's alone.
  void start_service() {
    const std::string name = socket_path();
    std::vector<service::Listener> listeners;
    listeners.emplace_back(name, true);
    if ((service_ = fork()) == 0) {
      Runtime runtime(settings_with({}), nullptr);
      const service::Admission everyone{[](const User&) { return KeyStore::Right::all; }};
      service::Server(runtime, std::move(listeners), {.admission = everyone}).run(-1);
    }
    setenv("HASHGROVE_SERVICE", name.c_str(), 1);
  }

  // The body's failures show as its process's exit status.
  static void in_a_child(const std::function<void()>& body) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      body();
      std::fflush(stdout);
      _exit(HasFailure() ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }

  // As HAProxy does. The limit does not bind root.
  static void forbid_threads() {
    ASSERT_TRUE(geteuid() != 0 || setuid(kNobody) == 0);
    const rlimit none{0, 0};
    ASSERT_EQ(setrlimit(RLIMIT_NPROC, &none), 0);
    ASSERT_THROW(Thread("", [] {}), std::system_error);
  }

  static pthread_t start(size_t stack_bytes, const std::function<void()>& body) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_t thread{};
    const auto call = [](void* function) -> void* {
      (*static_cast<const std::function<void()>*>(function))();
      return nullptr;
    };
    EXPECT_EQ(pthread_create(&thread, &attributes, call,
                             const_cast<void*>(static_cast<const void*>(&body))),
              0);
    return thread;
  }

  static void expect_signs(const Library& library, const PKey& key) {
    EXPECT_EQ(library.verify(key, {}, library.sign(key, {})), 1) << openssl_errors();
  }

  static void expect_threads_sign_without_more(const char* counter) {
    const Library library;
    const PKey key = library.import(kFast, ParamList().bytes("priv", secret()).get());
    std::atomic<bool> limited = false;
    std::vector<std::jthread> threads(6);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        limited.wait(false);
        for (int round = 0; round < 10; ++round) expect_signs(library, key);
      });
    }
    forbid_threads();
    limited = true;
    limited.notify_all();
    threads.clear();
    EXPECT_EQ(library.counter(counter), 60U);
  }

  static Blob secret() { return key_part(Library().generate(kFast), "priv"); }

  pid_t service_ = 0;
};

TEST_F(HardenedHost, ManyCallersSignWhereNoThreadCanStart) {
  in_a_child([] { expect_threads_sign_without_more("cpu-sign"); });
  start_service();
  in_a_child([] { expect_threads_sign_without_more("service-sign"); });
}

TEST_F(HardenedHost, AsyncJobsSignWhereNoThreadCanStart) {
  in_a_child([] {
    const Library library;
    forbid_threads();
    const PKey key = library.generate(kFast);
    PausedSigning job(library, key, 0);
    while (job.step() == ASYNC_PAUSE) ASSERT_TRUE(job.readable(60'000));
    EXPECT_EQ(library.verify(key, job.message, job.signature), 1);
  });
}

TEST_F(HardenedHost, ManyAsyncJobsAreAtTheServiceWhereNoThreadCanStart) {
  start_service();
  in_a_child([&] {
    const Library library;
    forbid_threads();
    const PKey key = library.generate(kFast);
    for (const bool newest_first : {false, true}) {
      std::list<PausedSigning> jobs;
      for (uint8_t i = 0; i < 100; ++i)
        ASSERT_EQ(jobs.emplace_back(library, key, i).step(), ASYNC_PAUSE);
      EXPECT_FALSE(jobs.back().readable(0)) << "it must not have waited for its answer";
      jobs.pop_front();
      if (newest_first) jobs.reverse();
      for (PausedSigning& job : jobs) {
        do {
          ASSERT_TRUE(job.readable(60'000));
        } while (job.step() == ASYNC_PAUSE);
        EXPECT_EQ(library.verify(key, job.message, job.signature), 1);
      }
    }
    EXPECT_GE(library.counter("service-sign"), 198U);
    EXPECT_EQ(library.counter("cpu-sign"), 0U);
  });
}

TEST_F(HardenedHost, PausedJobsOutlastAHungServiceWhereNoThreadCanStart) {
  start_service();
  kill(service_, SIGSTOP);
  in_a_child([] {
    const Library library;
    forbid_threads();
    const PKey key = library.generate(kFast);
    PausedSigning job(library, key, 0);
    while (job.step() == ASYNC_PAUSE) ASSERT_TRUE(job.readable(60'000));
    EXPECT_EQ(library.verify(key, job.message, job.signature), 1);
    EXPECT_EQ(library.counter("fallbacks"), 1U);
  });
}

TEST_F(HardenedHost, EveryOperationFitsASmallStack) {
  const auto use = [](const std::string& algorithm) {
    const std::function<void()> body = [&] {
      const Library library;
      const PKey key = library.generate(algorithm);
      for (int round = 0; round < 3; ++round) expect_signs(library, key);
      const Owned<BIO, BIO_free> pem(BIO_new(BIO_s_mem()));
      EXPECT_EQ(PEM_write_bio_PrivateKey_ex(pem.get(), key.get(), nullptr, nullptr, 0, nullptr,
                                            nullptr, library.get(), nullptr),
                1);
      EXPECT_TRUE(PKey(PEM_read_bio_PrivateKey_ex(pem.get(), nullptr, nullptr, nullptr,
                                                  library.get(), nullptr)));
    };
    in_a_child([&] { pthread_join(start(32 << 10, body), nullptr); });
  };
  for (const char* name : {"SHA2-128s", "SHA2-256f", "SHAKE-256f", "SHA2-192f-WITH-SHA512"})
    use(std::string("SLH-DSA-") + name);
  setenv("HASHGROVE_MASKING", "on", 1);
  use("SLH-DSA-SHAKE-128f");
  unsetenv("HASHGROVE_MASKING");
  start_service();
  use(kFast);
}

TEST_F(HardenedHost, DescriptorsThatTheHostReusesAreLeftAlone) {
  start_service();
  for (const bool async : {false, true}) {
    in_a_child([&] {
      auto library = std::make_unique<Library>();
      PKey key = library->generate(kFast);
      const auto sign = [&](PausedSigning& job) {
        if (!async) return expect_signs(*library, key);
        while (job.step() == ASYNC_PAUSE) job.readable(10);
        EXPECT_EQ(job.result, 1);
      };
      auto before = std::make_unique<PausedSigning>(*library, key, 0);
      sign(*before);
      closefrom(3);
      int sockets[32];
      for (int i = 0; i < 32; i += 2)
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets + i), 0);
      for (const int socket : sockets) ASSERT_EQ(write(socket, "hosts", 5), 5);
      before.reset();
      sign(*std::make_unique<PausedSigning>(*library, key, 1));
      EXPECT_EQ(library->counter("service-sign"), 2U);
      key.reset();
      library.reset();
      for (const int socket : sockets) {
        char received[64];
        EXPECT_EQ(read(socket, received, sizeof received), 5);
        EXPECT_EQ(send(socket, "x", 0, MSG_NOSIGNAL), 0);
      }
    });
  }
}

TEST_F(HardenedHost, NoFileIsOpenedAfterTheFirstOperation) {
  const auto sign_under_a_filter = [] {
    const Library library;
    const PKey key = library.generate(kFast);
    sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const sock_fprog program{std::size(rules), rules};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program),
              0);
    for (const auto end = Clock::now() + 1500ms; Clock::now() < end;) expect_signs(library, key);
  };
  // Where there is a GPU, starting CUDA opens files.
  if (gpu_problem() == nullptr) setenv("HASHGROVE_BACKEND", "cpu", 1);
  in_a_child(sign_under_a_filter);
  unsetenv("HASHGROVE_BACKEND");
  start_service();
  in_a_child(sign_under_a_filter);
}

TEST_F(HardenedHost, ACancelledThreadEndsInTheHostsOwnCode) {
  const auto cancel_signers = [] {
    const Library library;
    const PKey key = library.generate(kFast);
    const std::function<void()> body = [&] {
      for (;; pthread_testcancel()) expect_signs(library, key);
    };
    std::vector<pthread_t> threads(8);
    for (pthread_t& thread : threads) thread = start(1 << 20, body);
    ASSERT_TRUE(eventually([&] { return library.signatures() > 30; }));
    for (const pthread_t thread : threads) {
      void* result = nullptr;
      pthread_cancel(thread);
      pthread_join(thread, &result);
      EXPECT_EQ(result, PTHREAD_CANCELED);
    }
    expect_signs(library, key);
  };
  in_a_child(cancel_signers);
  start_service();
  in_a_child(cancel_signers);
}

TEST_F(HardenedHost, TheProcessEndsWithTheHostsLastThread) {
  start_service();
  in_a_child([] {
    setenv("HASHGROVE_THREADS", "4", 1);
    const auto& library = *new Library;
    const PKey key = library.generate("SLH-DSA-SHA2-128s");
    PausedSigning job(library, key, 0);
    while (job.step() == ASYNC_PAUSE) job.readable(1000);
    ASSERT_GT(count_entries("/proc/self/task"), 2U);
    // pthread_exit() would unwind into the test framework.
    syscall(SYS_exit, 0);
  });
}

}  // namespace
}  // namespace hashgrove::test
