// A client's job, and its way back from a back end's thread to the client's.
#pragma once

#include "cpu/core/contract/job_queue.h"
#include "provider/base/wakeup.h"
#include "provider/service/metrics.h"
#include "provider/wire/protocol.h"

namespace hashgrove::service {

// What all sessions share. It must outlive every job.
struct SharedState {
  explicit SharedState(Engine& shared_engine) : engine(shared_engine) {}

  Engine& engine;
  Metrics metrics;
  std::atomic<size_t> open_bytes{0};
  // When an job was last finished, or the first was opened.
  std::atomic<Clock::time_point> last_progress{};
};

class Mailbox;

// It outlives its session if the client leaves first.
class ClientJob : public Task {
 public:
  // The request is a well-formed job.
  ClientJob(SharedState& shared, std::shared_ptr<Mailbox> mailbox, const protocol::Request& request,
            Bytes payload);
  ClientJob(const ClientJob&) = delete;
  ClientJob& operator=(const ClientJob&) = delete;
  ~ClientJob() { shared_.open_bytes -= cost_in_bytes(); }

  uint32_t id() const { return id_; }
  size_t cost_in_bytes() const { return sizeof(ClientJob) + params->body_bytes(); }

 private:
  static void complete(Job& task) noexcept;

  SharedState& shared_;
  std::shared_ptr<Mailbox> mailbox_;
  uint32_t id_;
  Clock::time_point received_ = Clock::now();
  std::unique_ptr<uint8_t[]> buffer_;
};

// One session's finished jobs.
class Mailbox {
 public:
  // Readable while it holds an job.
  int descriptor() const { return wakeup_.descriptor(); }

  void put(std::unique_ptr<ClientJob> job) noexcept;
  // Null if it is empty.
  std::unique_ptr<ClientJob> take() noexcept;
  // Discards what it holds, and whatever comes later.
  void close() noexcept;

 private:
  std::mutex mutex_;
  JobList jobs_;
  Wakeup wakeup_;
  bool closed_ = false;
};

}  // namespace hashgrove::service
