// The client's side of the protocol: whatever the service answers, the job ends.

#include <sys/socket.h>

#include "cpu/core/contract/latch.h"
#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {

void run(Bytes input) {
  Settings settings;
  settings.service = "@hashgrove-fuzz-" + std::to_string(getpid());
  const protocol::SocketAddress address(settings.service);
  Descriptor listener(socket(AF_UNIX, SOCK_STREAM, 0));
  insist(bind(listener.get(), address.get(), address.size()) == 0 &&
         listen(listener.get(), 1) == 0);

  ServiceClient client(settings);
  std::vector<uint8_t> body(kSets[0].body_bytes());
  Task job;
  job.params = kSets;
  job.body = body.data();
  job.operation = static_cast<Operation>(input.size() % kOperationCount);
  Descriptor connection;
  const Status status = run_and_wait(job, [&](Jobs jobs) {
    client.submit(jobs);
    connection = Descriptor(accept(listener.get(), nullptr, nullptr));
    listener = Descriptor();
    send(connection.get(), input.data(), input.size(), MSG_NOSIGNAL);
    shutdown(connection.get(), SHUT_WR);
  });
  insist(status <= Status::out_of_memory);
}

}  // namespace hashgrove::fuzz
