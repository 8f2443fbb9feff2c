// Full, verified TLS handshakes against a server on loopback, for a bounded time. Each connection
// makes one HTTP request. It prints the rate, the latencies and the failures as JSON. The rate is
// the steady one: it leaves out the first fifth of the time, and the last connections' draining.
//
// Usage: tls_load PORT CA_FILE SECONDS THREADS CONNECTIONS_PER_THREAD [HANG_UP_EVERY]

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include "cpu/core/contract/threads.h"
#include "provider/base/handles.h"

namespace hashgrove {
namespace {

using Seconds = std::chrono::duration<double>;
constexpr Seconds kTimeLimit(30);

struct Plan {
  uint16_t port;
  SSL_CTX* context;
  Clock::time_point steady_from;
  Clock::time_point deadline;
  size_t connections;
  size_t hang_up_every;  // such connections send their ClientHello and leave
};

struct Tally {
  std::vector<double> milliseconds;
  std::vector<Clock::time_point> ends;
  size_t failures = 0;
  size_t hang_ups = 0;
  std::string first_failure;
};

class Connection {
 public:
  explicit Connection(const Plan& plan)
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)), tls_(SSL_new(plan.context)) {
    const sockaddr_in address{AF_INET, htons(plan.port), {htonl(INADDR_LOOPBACK)}};
    const int on = 1;
    setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    std::ignore =
        connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
    SSL_set_fd(tls_.get(), socket_.get());
  }

  pollfd wanted() const {
    return {socket_.get(), static_cast<short>(SSL_want_write(tls_.get()) ? POLLOUT : POLLIN), 0};
  }
  bool overdue() const { return Clock::now() - started_ > kTimeLimit; }

  // False once it has ended.
  bool advance(Tally& tally) {
    if (handshake_time_ == 0) {
      if (const int result = SSL_connect(tls_.get()); result != 1) return waits(result, tally);
      handshake_time_ = 1e3 * Seconds(Clock::now() - started_).count();
      constexpr std::string_view kRequest = "GET / HTTP/1.0\r\n\r\n";
      SSL_write(tls_.get(), kRequest.data(), kRequest.size());
    }
    char response[1024];
    if (const int result = SSL_read(tls_.get(), response, sizeof response); result <= 0)
      return waits(result, tally);
    tally.milliseconds.push_back(handshake_time_);
    tally.ends.push_back(Clock::now());
    // A reset leaves no port in TIME_WAIT.
    const linger reset{1, 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    return false;
  }

 private:
  bool waits(int result, Tally& tally) const {
    const int error = SSL_get_error(tls_.get(), result);
    if ((error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) && !overdue()) return true;
    const char* reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    if (tally.failures++ == 0) {
      tally.first_failure = std::string(handshake_time_ == 0 ? "handshake: " : "request: ") +
                            (reason != nullptr ? reason : "no answer");
    }
    return false;
  }

  Clock::time_point started_ = Clock::now();
  Descriptor socket_;
  Owned<SSL, SSL_free> tls_;
  double handshake_time_ = 0;
};

Tally run_thread(const Plan& plan) {
  Tally tally;
  std::vector<std::unique_ptr<Connection>> open;
  for (size_t started = 0;;) {
    // The first connections are made however late this thread runs.
    while (open.size() < plan.connections &&
           (started < plan.connections || Clock::now() < plan.deadline)) {
      auto connection = std::make_unique<Connection>(plan);
      ++started;
      const bool hangs_up = plan.hang_up_every != 0 && started % plan.hang_up_every == 0;
      tally.hang_ups += hangs_up ? 1 : 0;
      if (connection->advance(tally) && !hangs_up) open.push_back(std::move(connection));
    }
    if (open.empty()) return tally;
    std::vector<pollfd> events(open.size());
    std::ranges::transform(open, events.begin(), &Connection::wanted);
    poll(events.data(), events.size(), 1000);
    for (size_t i = 0; i < open.size(); ++i) {
      if ((events[i].revents != 0 || open[i]->overdue()) && !open[i]->advance(tally))
        open[i].reset();
    }
    std::erase(open, nullptr);
  }
}

int run(const std::vector<std::string>& arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  if (!context || SSL_CTX_load_verify_file(context.get(), arguments.at(2).c_str()) != 1)
    throw std::runtime_error("bad CA file");
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_read_ahead(context.get(), 1);
  const std::clock_t cpu_at_start = std::clock();
  const Clock::time_point start = Clock::now();
  const auto length =
      std::chrono::duration_cast<Clock::duration>(Seconds(std::stod(arguments.at(3))));
  const Plan plan{static_cast<uint16_t>(std::stoul(arguments.at(1))),
                  context.get(),
                  start + length / 5,
                  start + length,
                  std::stoul(arguments.at(5)),
                  arguments.size() > 6 ? std::stoul(arguments[6]) : 0};
  std::vector<std::future<Tally>> threads(std::stoul(arguments.at(4)));
  for (auto& thread : threads) thread = std::async(std::launch::async, run_thread, plan);

  Tally total;
  ptrdiff_t steady = 0;
  for (auto& thread : threads) {
    const Tally tally = thread.get();
    std::ranges::copy(tally.milliseconds, std::back_inserter(total.milliseconds));
    steady += std::ranges::lower_bound(tally.ends, plan.deadline) -
              std::ranges::lower_bound(tally.ends, plan.steady_from);
    total.failures += tally.failures;
    total.hang_ups += tally.hang_ups;
    if (total.first_failure.empty()) total.first_failure = tally.first_failure;
  }
  const size_t count = total.milliseconds.size();
  const double rate =
      steady == 0 ? 0
                  : static_cast<double>(steady) / Seconds(plan.deadline - plan.steady_from).count();
  std::ranges::sort(total.milliseconds);
  const auto percentile = [&](size_t rank) {
    return count == 0 ? 0 : total.milliseconds[count * rank / 100];
  };
  std::cout << R"({"handshakes": )" << count << R"(, "per_second": )" << rate << R"(, "p50_ms": )"
            << percentile(50) << R"(, "p99_ms": )" << percentile(99) << R"(, "cpu_seconds": )"
            << static_cast<double>(std::clock() - cpu_at_start) / CLOCKS_PER_SEC
            << R"(, "hang_ups": )" << total.hang_ups << R"(, "failures": )" << total.failures
            << R"(, "first_failure": ")" << total.first_failure << "\"}\n";
  return 0;
}

}  // namespace
}  // namespace hashgrove

int main(int argc, char** argv) {
  try {
    return hashgrove::run({argv, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "tls_load PORT CA_FILE SECONDS THREADS CONNECTIONS_PER_THREAD [HANG_UP_EVERY]: "
              << error.what() << '\n';
    return 2;
  }
}
