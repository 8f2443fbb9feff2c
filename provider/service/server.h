// The signing service: one thread that moves requests between sockets and the engine.
#pragma once

#include "provider/service/session.h"

namespace hashgrove::service {

class Server {
 public:
  static constexpr size_t kMaxClients = 1024;

  // Listens at once. `allowed_users` may connect, besides this user and root.
  Server(Engine& engine, std::string socket_path, std::vector<uid_t> allowed_users);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Returns when `stop_descriptor` becomes readable.
  void run(int stop_descriptor);

 private:
  void accept_clients(Clock::time_point now);

  Shop shop_;
  std::string path_;
  std::vector<uid_t> allowed_users_;
  Descriptor listener_;
  Clock::time_point accept_again_at_;
  std::vector<std::shared_ptr<Session>> sessions_;
};

}  // namespace hashgrove::service
