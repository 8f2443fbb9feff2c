// The signing service: it accepts clients, and gives each a thread.
#pragma once

#include <list>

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
  struct ClientThread {
    std::atomic<bool> ended{false};
    Thread thread;

    ~ClientThread() {
      if (thread.joinable()) thread.join();
    }
  };

  void accept_client();
  bool start_session(Descriptor socket) noexcept;

  SharedState shared_;
  std::string path_;
  std::vector<uid_t> allowed_users_;
  Descriptor listener_;
  Clock::time_point accept_again_at_;
  Wakeup stopping_;
  std::list<ClientThread> clients_;
};

}  // namespace hashgrove::service
