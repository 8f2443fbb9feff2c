// One client's connection. One thread serves it.
#pragma once

#include "provider/service/client_jobs.h"
#include "provider/wire/stream_buffer.h"

namespace hashgrove::service {

class Session {
 public:
  // It ends when `stop_descriptor` becomes readable.
  Session(SharedState& shared, Descriptor socket, const User& user, int stop_descriptor);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Returns when the client has left or is dropped, or at the stop.
  void run();
  // One turn of run(), given the socket's poll events. False once the session has ended.
  bool advance(short events, Clock::time_point now);

 private:
  enum class Reading : uint8_t { whole, incomplete, nonsense, last };

  Reading read_requests(Clock::time_point now);
  Reading read_hello();
  Reading read_request();
  Reading read_keyed_request();
  Reading read_held_request();
  std::string status() const;
  void check_health(bool in_touch);
  void answer_question(const protocol::HeldRequest& request, Bytes payload);
  void check_key(const KeyId& key, Bytes payload);
  bool drop();

  SharedState& shared_;
  Descriptor socket_;
  int stop_descriptor_;
  const Client client_;
  const User& user_ = client_.user;
  bool greeted_ = false;
  protocol::StreamBuffer inbox_{protocol::StreamBuffer::Content::requests};
  MemoryAccount memory_{shared_.memory, client_.share.memory};
  Outbox outbox_{memory_,
                 [this](const KeyId& key) { return shared_.held_keys.allows(user_, key); }};
  ClientJobs jobs_{shared_, client_, outbox_, memory_};
  Clock::time_point input_settled_ = Clock::now();  // when no part of a request was last awaited
  Clock::time_point output_settled_ = input_settled_;
  Clock::time_point last_sent_ = input_settled_;
};

}  // namespace hashgrove::service
