// One client's connection. Only the server's thread touches it.
#pragma once

#include "cpu/core/job_queue.h"
#include "provider/runtime/protocol.h"
#include "provider/runtime/wakeup.h"
#include "provider/service/metrics.h"

namespace hashgrove::service {

class Session;

// A client's job. It outlives the session if the client leaves first.
struct Order : Task {
  std::weak_ptr<Session> session;
  uint32_t id = 0;
  Clock::time_point received;
  std::unique_ptr<uint8_t[]> buffer;

  size_t cost_in_bytes() const { return sizeof(Order) + params->body_bytes(); }
};

// What the sessions share with the server.
struct Shop {
  explicit Shop(Engine& shared_engine) : engine(shared_engine) {}

  Engine& engine;
  Metrics metrics;
  size_t open_orders = 0;
  size_t open_bytes = 0;
  Clock::time_point last_progress;

  // Filled by the back ends' threads.
  std::mutex mutex;
  JobList finished;
  Wakeup wakeup;

  // Hands the finished orders to their sessions.
  void distribute(Clock::time_point now);
};

class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(Shop& shop, Descriptor socket, Clock::time_point now);

  int descriptor() const { return socket_.get(); }
  short wanted_events() const;

  // Does all that can be done without waiting. False once the session has ended.
  bool advance(short events, Clock::time_point now);
  void answer(Order& order);

 private:
  bool has_room() const;
  bool read_requests(Clock::time_point now);
  bool greet();
  void take_order(const protocol::Request& request, Bytes payload, Clock::time_point now);
  void submit_orders();
  void reply(uint32_t id, protocol::Kind kind, Status status, Bytes payload);
  bool drop();

  Shop& shop_;
  Descriptor socket_;
  protocol::StreamBuffer inbox_;
  protocol::StreamBuffer outbox_;
  std::vector<Job*> unsubmitted_;  // of one set and operation
  size_t open_orders_ = 0;
  size_t open_bytes_ = 0;
  size_t window_ = 1;
  bool greeted_ = false;
  Clock::time_point input_settled_;  // when no part of a request was last awaited
  Clock::time_point output_settled_;
  Clock::time_point last_sent_;
};

}  // namespace hashgrove::service
