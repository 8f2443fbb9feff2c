#include "provider/cli/common/interruption.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>

#include "provider/base/error.h"

namespace hashgrove::cli {
namespace {

std::atomic<int> busy_threads{0};
std::atomic<int> waiting_signal{0};
thread_local int depth = 0;

// By the signal itself, so that the shell knows why, and on this thread, so that it goes no
// further.
void end_process(int number) {
  signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  _exit(128 + number);  // a container's first process outlives its own signals
}

void handle(int number) {
  waiting_signal = number;
  if (busy_threads == 0) end_process(number);
}

void catch_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = handle;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

void leave() {
  if (--depth == 0 && --busy_threads == 0 && waiting_signal != 0) end_process(waiting_signal);
}

}  // namespace

Uninterrupted::Uninterrupted() {
  static std::once_flag once;
  std::call_once(once, catch_signals);
  if (depth++ != 0) return;
  ++busy_threads;
  if (!signal_waits()) return;
  leave();
  throw Error(Reason::cancelled);
}

Uninterrupted::~Uninterrupted() { leave(); }

bool Uninterrupted::signal_waits() { return waiting_signal != 0; }

}  // namespace hashgrove::cli
