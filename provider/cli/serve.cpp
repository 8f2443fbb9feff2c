// hashgrove serve.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <iostream>

#include "provider/base/algorithm.h"
#include "provider/cli/commands.h"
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

}  // namespace

int run_serve(const std::string& socket, const std::vector<std::string>& allowed_users) {
  forbid_dumps();
  allow_more_descriptors();
  const Descriptor stop = catch_stop_signals();
  std::vector<uid_t> users(allowed_users.size());
  std::ranges::transform(allowed_users, users.begin(), find_user);

  // The service usually reads its clients' configuration, which points at the service itself.
  Settings settings = load_settings({{"service", socket}});
  settings.service.clear();
  if (settings.backend == Place::service) settings.backend.reset();
  Engine engine(settings);
  if (settings.backend == Place::cuda) {
    Task probe;
    probe.params = find_set("SHAKE-128f");
    probe.operation = Operation::keygen;
    engine.run(probe);
    throw_if_failed(probe);
  } else if (!settings.backend && !settings.masking) {
    engine.gpu().start();
  }

  service::Server server(engine, socket, std::move(users));
  std::cerr << "hashgrove: serving on " << socket << '\n';
  server.run(stop.get());
  return 0;
}

}  // namespace hashgrove::cli
