// hashgrove serve.

#include "provider/cli/service/serve.h"

#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/time.h>

#include <iostream>
#include <thread>

#include "provider/base/algorithm.h"
#include "provider/base/events.h"
#include "provider/cli/commands.h"
#include "provider/cli/common/files.h"
#include "provider/cli/common/secrecy.h"
#include "provider/cli/service/serve_check.h"
#include "provider/cli/service/systemd.h"
#include "provider/config/config_file.h"
#include "provider/config/modules.h"
#include "provider/prometheus/module.h"

namespace hashgrove::cli {
namespace {

// Each client takes two, and the usual soft limit is 1,024.
void allow_more_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Descriptor catch_signals(std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Descriptor descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!descriptor) throw_system_error("catching signals");
  return descriptor;
}

// A job that has begun, or CUDA's start, may take longer than a stop should.
void limit_the_shutdown() {
  std::signal(SIGALRM, [](int) { _exit(0); });
  const itimerval limit{{}, {0, 600'000}};
  setitimer(ITIMER_REAL, &limit, nullptr);
}

// In one write, since any thread may log.
int log_line(int /*priority*/, const char* line) {
  std::fprintf(stderr, "%s\n", line);
  return 1;
}

// Clients are served on the CPU while a GPU starts, unless the settings insist on one.
void start_gpu(const Settings& settings, Engine& engine) {
  if (settings.backend == Place::cuda) {
    Task probe;
    probe.params = find_set("SHAKE-128f");
    probe.operation = Operation::keygen;
    engine.run(probe);
    throw_if_failed(probe);
  } else if (!settings.backend && !settings.masking) {
    engine.gpu().start();
  }
}

void log_gpu_once_known(const std::stop_token& stop, Engine* engine) {
  const GpuLauncher& gpu = engine->gpu();
  while (gpu.starting()) {
    if (stop.stop_requested()) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  const Settings& settings = engine->settings();
  const bool cpu_only = settings.masking || (settings.backend && settings.backend != Place::cuda);
  const std::string state = cpu_only ? "the settings ask for the CPU" : gpu.describe();
  const char* outcome = gpu.ready() ? "the GPU is " : "signing without a GPU: ";
  log_line(0, ("hashgrove: " + (outcome + state)).c_str());
}

std::shared_ptr<void> expose_metrics(const std::string& address, service::Server& server) {
  if (address.empty()) return nullptr;
  std::shared_ptr<void> exposure =
      load_module<PrometheusModule>("prometheus").expose(address, [&server] {
        return server.status();
      });
  if (!exposure) {
    throw Error(Reason::invalid_setting,
                "--metrics " + address + ": expected this machine's ADDRESS:PORT, and a free one");
  }
  return exposure;
}

// The service usually reads its clients' configuration, which points at the service itself.
Settings own_settings() {
  Settings settings = load_settings({{"service", "@itself"}});
  settings.service.clear();
  if (settings.backend == Place::service) settings.backend.reset();
  return settings;
}

int check_without_serving(const ServeOptions& options) {
  forbid_dumps();
  const service::Admission admission = admission_of(options);
  if (!options.audit.empty()) check_writable(options.audit);
  Runtime runtime(own_settings(), nullptr);
  check_store(runtime);
  if (runtime.settings().backend == Place::cuda) start_gpu(runtime.settings(), runtime.engine());
  if (!report_users_left_out(runtime, admission)) return kExitNegative;
  std::cout << "The service's options, settings and key store are sound.\n";
  return 0;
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
  check_socket_name(options.socket);
  check_socket_name(options.relay_socket);
  check_metrics_address(options.metrics);
  if (options.check) return check_without_serving(options);
  std::vector<service::Listener> listeners = inherited_listeners();
  const bool inherited = !listeners.empty();
  const std::string socket = inherited ? "systemd's sockets" : service_socket(options.socket);
  forbid_dumps();
  allow_more_descriptors();
  const Descriptor stop = catch_signals({SIGINT, SIGTERM});
  const Descriptor hang_up = catch_signals({SIGHUP});
  std::signal(SIGPIPE, SIG_IGN);  // the audit log may be a pipe
  send_events_to(log_line);
  service::Server::Options serving{.admission = admission_of(options),
                                   .audit_path = options.audit,
                                   .relay_user = options.relay_user,
                                   .certificate_files = options.certificates};
  feed_watchdog(serving);

  Runtime runtime(own_settings(), nullptr);
  check_store(runtime);
  runtime.keyring().keys().store().follow();
  start_gpu(runtime.settings(), runtime.engine());

  if (!inherited) check_socket_name(socket);
  if (!inherited)
    listeners.emplace_back(socket, !options.users.empty() || !options.tls_users.empty() ||
                                       !options.optional_users.empty());
  if (!options.relay_socket.empty()) {
    serving.relay_descriptor = inherited_at(listeners, options.relay_socket);
    if (serving.relay_descriptor < 0)
      serving.relay_descriptor = listeners.emplace_back(options.relay_socket, true).descriptor();
  }
  service::Server server(runtime, std::move(listeners), std::move(serving));
  const std::shared_ptr<void> metrics = expose_metrics(options.metrics, server);
  std::cerr << "hashgrove: serving on " << socket << '\n';
  const std::jthread gpu_log(log_gpu_once_known, &runtime.engine());
  announce_ready();
  server.run(stop.get(), hang_up.get());
  limit_the_shutdown();
  runtime.keyring().keys().write_counts();
  return 0;
}

}  // namespace hashgrove::cli
