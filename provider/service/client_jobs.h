// One client's jobs, from its request to the answer. They wait here, where they take little memory
// and are easily dropped, and only enough of them to keep the back end busy are in the engine.
#pragma once

#include <list>

#include "provider/service/mailbox.h"
#include "provider/service/outbox.h"
#include "provider/service/shared_state.h"

namespace hashgrove::service {

class ClientJobs {
 public:
  // `started` also counts what the outbox holds.
  ClientJobs(SharedState& shared, const Client& client, Outbox& outbox, MemoryAccount& started);
  ClientJobs(const ClientJobs&) = delete;
  ClientJobs& operator=(const ClientJobs&) = delete;
  // Cancels them all, and waits for those that the back end has begun.
  ~ClientJobs();

  size_t count() const { return waiting_.size() + running_.size(); }
  Mailbox& mailbox() { return mailbox_; }

  // Whether the client is within the limits on open requests and on memory.
  bool may_add() const;
  void add(const protocol::JobRequest& request, Bytes body);
  void add(const protocol::HeldRequest& request, Bytes message);
  // It gets no answer, unless that is on its way.
  void cancel(uint32_t id);

  bool may_start() const;
  // With `all_quiet` the session has nothing else to do, so a lone job may take its thread.
  void start(bool all_quiet);
  void answer_ended();

 private:
  struct ClientJob;
  using List = std::list<ClientJob>;

  struct ClientJob : Task {
    protocol::Header request{};
    Clock::time_point received = Clock::now();
    List::iterator position;
    std::optional<Charge> charge;
    std::optional<Frame> frame;
    std::vector<uint8_t> payload;  // a signature to verify, or M'
    Subject subject;
    SignerPointer signer;
    bool is_ahead = false;  // it counts among its user's prompt jobs
    std::atomic<bool> withdrawn{false};

    std::span<uint8_t> signature() const { return {frame->payload(), params->signature_bytes()}; }
  };

  ClientJob& add(const protocol::Header& request, Bytes payload);
  bool is_prompt(const ClientJob& job) const;
  void set_up(ClientJob& job);
  void prepare_held(ClientJob& job);
  void submit_gathered();
  void answer(ClientJob& job, Clock::time_point now);
  void refuse(const ClientJob& job, const Error& error);

  SharedState& shared_;
  const Client& client_;
  const User& user_ = client_.user;
  Outbox& outbox_;
  MemoryAccount& started_memory_;
  MemoryAccount waiting_memory_{shared_.memory, client_.share.memory};
  Workspace workspace_{shared_.runtime};
  Mailbox mailbox_;
  List waiting_;
  List running_;
  std::vector<Job*> gathered_;  // of one set and operation
  size_t window_ = 1;
  size_t most_prompt_jobs_ = 1;  // of this user
  bool has_cancelled_ = false;
};

}  // namespace hashgrove::service
