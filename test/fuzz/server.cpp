// The service's side of the protocol: whatever a client sends, every job is accounted for.

#include <poll.h>
#include <sys/socket.h>

#include "provider/service/session.h"
#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {

void run(Bytes input) {
  // A stopped back end fails each job at once, so no time goes to hashing.
  static Runtime runtime(one_cpu_thread(), nullptr);
  runtime.engine().cpu().stop();
  service::SharedState shared(runtime, "/dev/null");
  int ends[2];
  insist(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
  const Descriptor client(ends[0]);
  const User user = input.size() % 4 == 3 ? User::named("host:web") : User{0, "root"};
  auto session = std::make_unique<service::Session>(shared, Descriptor(ends[1]), user, -1);
  // In two parts, so that a frame may be split anywhere.
  const size_t split = input.empty() ? 0 : input.back() % input.size();
  bool alive = true;
  for (const Bytes part : {input.first(split), input.subspan(split), Bytes()}) {
    send(client.get(), part.data(), part.size(), MSG_NOSIGNAL);
    alive = alive && session->advance(POLLIN, Clock::now());
  }
  session.reset();
  insist(shared.memory == 0 && shared.running_jobs == 0);
}

}  // namespace hashgrove::fuzz
