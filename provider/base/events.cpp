#include "provider/base/events.h"

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "provider/base/host_hooks.h"

namespace hashgrove {
namespace {

using Moment = std::chrono::steady_clock::time_point;
constexpr std::chrono::seconds kQuietTime(10);
constexpr size_t kLineBytes = 400;

struct EventKind {
  int priority;
  const char* text;
  std::atomic<Moment> next_line{};
};

constinit EventKind kinds[] = {
    {LOG_WARNING, "falling back to the CPU"},
    {LOG_WARNING, "no longer falling back to the CPU"},
    {LOG_ERR, "a GPU is out of service"},
    {LOG_CRIT, "a fault was detected, and its result withheld"},
    {LOG_NOTICE, "waiting for another process, such as a backup, to unlock"},
    {LOG_ERR, "the audit log cannot be written, so signatures are withheld"},
    {LOG_CRIT, "a hash unit of the CPU keeps failing, and is taken out"},
    {LOG_ERR, "the key store is out of reach, so keys sign as they were last seen"},
    {LOG_CRIT, "etcd has gone back in time, so its stateful keys wait for `hashgrove key adopt`"},
    {LOG_WARNING, "a connection to the relay socket was turned away"}};

std::atomic<bool> fallen_back{false};  // as the log has it
std::atomic<bool> syslog_allowed{true};

template <class Function>
class Hook {
 public:
  explicit constexpr Hook(const char* name) : name_(name) {}

  Function* get() {
    if (!known_.load(std::memory_order_acquire)) {
      void* address = dlsym(RTLD_DEFAULT, name_);
      if (address == nullptr) dlerror();
      set(reinterpret_cast<Function*>(address));
    }
    return function_;
  }

  void set(Function* function) {
    function_ = function;
    known_ = true;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
  std::atomic<bool> known_{false};
};

constinit Hook<decltype(hashgrove_host_log)> log_hook("hashgrove_host_log");
constinit Hook<decltype(hashgrove_host_signed)> signed_hook("hashgrove_host_signed");
constinit Hook<decltype(hashgrove_host_abandoned)> abandoned_hook("hashgrove_host_abandoned");
constinit Hook<decltype(hashgrove_host_resume_in)> resume_hook("hashgrove_host_resume_in");

// Not syslog(3): that can block, and it keeps a descriptor which the host may close and use again.
// The raw calls are no cancellation points.
void send_to_syslog(int priority, const char* line) {
  char packet[kLineBytes + 100];
  std::snprintf(packet, sizeof packet, "<%d>%.48s[%d]: %s", LOG_DAEMON | priority,
                program_invocation_short_name, getpid(), line);
  const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (sender < 0) return;
  const sockaddr_un address{AF_UNIX, "/dev/log"};
  syscall(SYS_sendto, sender, packet, std::strlen(packet), MSG_NOSIGNAL, &address, sizeof address);
  syscall(SYS_close, sender);
}

bool take_turn(EventKind& kind) {
  const Moment now = std::chrono::steady_clock::now();
  Moment next = kind.next_line.load(std::memory_order_relaxed);
  return now >= next && kind.next_line.compare_exchange_strong(next, now + kQuietTime);
}

// Falls and returns alternate in the log, so the limit on the first holds for both.
bool deserves_line(Event event, EventKind& kind) {
  const bool fallen = fallen_back.load(std::memory_order_relaxed);
  if (event == Event::returned) return fallen && fallen_back.exchange(false);
  if (event == Event::fell_back) return !fallen && take_turn(kind) && !fallen_back.exchange(true);
  return take_turn(kind);
}

}  // namespace

void report_event(Event event, const char* detail) noexcept {
  EventKind& kind = kinds[static_cast<size_t>(event)];
  if (!deserves_line(event, kind)) return;
  const int host_errno = errno;
  char line[kLineBytes];
  std::snprintf(line, sizeof line, "hashgrove: %s%s%s", kind.text, detail != nullptr ? ": " : "",
                detail != nullptr ? detail : "");
  for (char* c = line; *c != '\0'; ++c) {
    if (static_cast<unsigned char>(*c) < ' ') *c = '?';
  }
  const EventSink sink = log_hook.get();
  if ((sink == nullptr || sink(kind.priority, line) == 0) && syslog_allowed)
    send_to_syslog(kind.priority, line);
  errno = host_errno;
}

void report_signer(const char* backend) noexcept {
  if (auto* hook = signed_hook.get()) hook(backend);
}

bool host_has_abandoned() noexcept {
  auto* hook = abandoned_hook.get();
  return hook != nullptr && hook() != 0;
}

void ask_host_to_resume_in(std::chrono::milliseconds time) noexcept {
  if (auto* hook = resume_hook.get()) hook(static_cast<unsigned>(time.count()));
}

void allow_syslog(bool allowed) noexcept { syslog_allowed = allowed; }

void send_events_to(EventSink sink) noexcept { log_hook.set(sink); }

}  // namespace hashgrove
