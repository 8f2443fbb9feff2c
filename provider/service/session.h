// One client's connection. One thread serves it.
#pragma once

#include "provider/service/client_job.h"

namespace hashgrove::service {

class Session {
 public:
  Session(SharedState& shared, Descriptor socket);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Returns when the client has left or is dropped, or when `stop_descriptor` becomes readable.
  void run(int stop_descriptor);
  // One turn of run(), given the socket's poll events. False once the session has ended.
  bool advance(short events, Clock::time_point now);

 private:
  bool has_room() const;
  bool read_requests(Clock::time_point now);
  bool greet();
  void take_job(const protocol::Request& request, Bytes payload);
  void submit_jobs();
  void answer_jobs();
  void reply(uint32_t id, protocol::Kind kind, Status status, Bytes payload);
  bool drop();

  SharedState& shared_;
  Descriptor socket_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  protocol::StreamBuffer inbox_;
  protocol::StreamBuffer outbox_;
  std::vector<Job*> unsubmitted_;  // of one set and operation
  size_t open_jobs_ = 0;
  size_t open_bytes_ = 0;
  size_t window_ = 1;
  bool greeted_ = false;
  Clock::time_point input_settled_ = Clock::now();  // when no part of a request was last awaited
  Clock::time_point output_settled_ = input_settled_;
  Clock::time_point last_sent_ = input_settled_;
};

}  // namespace hashgrove::service
