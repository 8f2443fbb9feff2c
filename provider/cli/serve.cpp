// hashgrove serve.

#include "provider/cli/serve.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/time.h>

#include <iostream>

#include "provider/base/algorithm.h"
#include "provider/config/config_file.h"
#include "provider/service/server.h"

namespace hashgrove::cli {
namespace {

// Clients' keys pass through this process, so neither a core dump nor a debugger may read it.
void forbid_dumps() {
  const rlimit none{0, 0};
  if (prctl(PR_SET_DUMPABLE, 0) != 0 || setrlimit(RLIMIT_CORE, &none) != 0)
    throw_system_error("forbidding dumps");
}

// Each client takes two, and the usual soft limit is 1,024.
void allow_more_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Descriptor catch_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Descriptor descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!descriptor) throw_system_error("catching signals");
  return descriptor;
}

// A job that has begun, or CUDA's start, may take longer than a stop should.
void limit_the_shutdown() {
  std::signal(SIGALRM, [](int) { _exit(0); });
  const itimerval limit{{}, {0, 600'000}};
  setitimer(ITIMER_REAL, &limit, nullptr);
}

}  // namespace

std::string service_socket(const std::string& option) {
  std::string socket = option.empty() ? load_settings().service : option;
  if (socket.empty())
    throw Error(Reason::invalid_setting,
                "name the socket with --socket, or in the 'service' setting");
  return socket;
}

int run_serve(const ServeOptions& options) {
  const std::string socket = service_socket(options.socket);
  forbid_dumps();
  allow_more_descriptors();
  const Descriptor stop = catch_stop_signals();
  std::vector<uid_t> users(options.users.size());
  std::ranges::transform(options.users, users.begin(), find_user);

  // The service usually reads its clients' configuration, which points at the service itself.
  Settings settings = load_settings({{"service", socket}});
  settings.service.clear();
  if (settings.backend == Place::service) settings.backend.reset();
  Runtime runtime(settings, nullptr);
  Engine& engine = runtime.engine();
  if (settings.backend == Place::cuda) {
    Task probe;
    probe.params = find_set("SHAKE-128f");
    probe.operation = Operation::keygen;
    engine.run(probe);
    throw_if_failed(probe);
  } else if (!settings.backend && !settings.masking) {
    engine.gpu().start();
  }

  std::vector<service::Listener> listeners;
  listeners.emplace_back(socket, !users.empty());
  const auto admits = [&](uid_t user) { return std::ranges::count(users, user) != 0; };
  service::Server server(runtime, std::move(listeners),
                         {.admits = admits, .audit_path = options.audit});
  std::cerr << "hashgrove: serving on " << socket << '\n';
  server.run(stop.get());
  limit_the_shutdown();
  runtime.holder().keys().write_counts();
  return 0;
}

}  // namespace hashgrove::cli
