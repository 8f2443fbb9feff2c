// The signing service: it accepts clients, and gives each a thread.
#pragma once

#include <list>

#include "provider/service/listener.h"
#include "provider/service/session.h"

namespace hashgrove::service {

class Server {
 public:
  static constexpr size_t kMaxClients = 2048;  // of which one user gets half

  struct Options {
    Admission admission;
    // If set, run() calls it this often.
    std::function<void()> tick;
    std::chrono::milliseconds tick_interval{1000};
    std::string audit_path;
    // The listener, if any, whose connections start with a PROXY header, and who may send one.
    int relay_descriptor = -1;
    std::string relay_user;
    std::vector<std::string> certificate_files;
  };

  Server(Runtime& runtime, std::vector<Listener> listeners, Options options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Ends the sessions, and waits only for the jobs that have begun.
  ~Server();

  // Returns when `stop_descriptor` becomes readable, and then listens no more.
  // Each signal that `hang_up` gives has the audit log opened again.
  void run(int stop_descriptor, int hang_up = -1);

  // What `hashgrove status` shows, as JSON. For any thread.
  std::string status() { return shared_.metrics.to_json(shared_.runtime); }

 private:
  struct ClientThread {
    std::atomic<bool> ended{false};
    Thread thread;
  };

  void accept_client(int listener);
  bool has_room_for(const User& user);
  void serve_relayed(Descriptor socket);
  bool start_session(Descriptor socket, const User& user) noexcept;
  template <class Subject, class Serve>
  bool start_thread(Subject subject, Serve serve) noexcept;

  SharedState shared_;
  std::vector<Listener> listeners_;
  const Options options_;
  const protocol::Peers peers_ = protocol::Peers::of_this_process();
  Clock::time_point accept_again_at_;
  Wakeup stopping_;
  Wakeup session_ended_;
  std::list<ClientThread> clients_;
  std::deque<Descriptor> strangers_;  // who are told that they are not served, once they say hello
};

}  // namespace hashgrove::service
