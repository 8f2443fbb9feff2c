// One connection to the service, with any number of jobs in flight. Whoever waits reads the
// answers, one at a time: a caller that would only sleep, a thread of ours, or a paused async job.
#pragma once

#include <map>

#include "cpu/core/contract/job_queue.h"
#include "cpu/core/contract/workers.h"
#include "provider/wire/greeting.h"
#include "provider/wire/remote_job.h"
#include "provider/wire/stream_buffer.h"

namespace hashgrove::protocol {

enum class Health : uint8_t { well, down, overloaded };

// ServiceClient describes the public functions.
class Connection {
 public:
  static constexpr size_t kMaxPending = 4096;

  Connection(Endpoint& service, std::atomic<uint64_t>& unreported_fallbacks);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { stop(); }

  size_t load() const { return load_; }
  bool worth_trying() noexcept;
  Health health() noexcept;
  bool has_thread() noexcept;
  void read_answers() noexcept;

  void submit(Jobs jobs) noexcept;
  void drop_cancelled() noexcept;
  void stop() noexcept;

 private:
  // By a number that only rises. The wire carries its lower half.
  using Pending = std::map<uint64_t, RemoteJob*>;

  void work(Lock& lock) noexcept;
  void wait_for_jobs(Lock& lock, uint64_t first, uint64_t end);
  void read_or_wait(Lock& lock);
  void take_turn(Lock& lock, std::chrono::milliseconds wait) noexcept;
  void look(Lock& lock) noexcept;
  const Problem* exchange(Lock& lock, std::chrono::milliseconds wait);
  const Problem* connect();
  const Problem* read_hello(Lock& lock);
  bool bars_seeds() const { return greeting_.done() && !greeting_.direct(); }
  const Problem* deliver(Lock& lock, const Response& response, Bytes payload);
  bool send_requests() noexcept;
  void write_request(uint64_t number, const RemoteJob& job);
  void disconnect(Lock& lock, const Problem& problem);
  void expire_handshakes(Lock& lock);
  Clock::time_point next_expiry() const;
  template <class Condition>
  void fail_pending(Lock& lock, Status status, const char* reason, const Condition& condition);
  Pending::iterator forget(Pending::iterator entry);
  void move_watch();

  Endpoint& service_;
  std::atomic<uint64_t>& unreported_fallbacks_;
  std::mutex mutex_;
  Pending pending_;
  std::atomic<size_t> load_{0};
  uint64_t next_number_ = 0;

  // Only the reader opens and closes the socket, and it alone uses the inbox.
  bool reading_ = false;
  std::condition_variable turn_ended_;
  KeptDescriptor socket_;
  StreamBuffer inbox_{StreamBuffer::Content::responses};
  StreamBuffer outbox_{StreamBuffer::Content::requests};
  Hello hello_;
  Greeting greeting_;
  bool proven_ = false;  // it has worked, so its end may only mean that the service restarted
  uint64_t first_unsent_ = 0;
  size_t sent_jobs_ = 0;
  std::shared_ptr<const AnswerWatch> watch_;  // the one that shows the socket
  Clock::time_point last_heard_;
  Clock::time_point last_request_;  // a handshake's
  bool unanswered_ = false;         // one has expired in silence, which therefore counts on

  std::atomic<bool> down_{false};
  const Problem* last_problem_ = &kSilent;
  Clock::time_point last_failure_;
  Clock::time_point last_attempt_;
  Clock::time_point hello_due_;  // after the service was given up
  Clock::time_point overloaded_until_;
  Clock::time_point first_deadline_ = Clock::time_point::max();  // no pending job's is earlier
  Clock::duration silence_limit_ = kSilenceLimit;
  Clock::time_point listen_until_;
  Workers thread_;
};

}  // namespace hashgrove::protocol
