#include "provider/service/client_job.h"

namespace hashgrove::service {

ClientJob::ClientJob(SharedState& shared, std::shared_ptr<Mailbox> mailbox,
                     const protocol::Request& request, Bytes payload)
    : shared_(shared),
      mailbox_(std::move(mailbox)),
      id_(request.id),
      buffer_(std::make_unique_for_overwrite<uint8_t[]>(kSets[request.set].body_bytes())) {
  params = &kSets[request.set];
  operation = static_cast<Operation>(request.kind);
  replica = request.replica;
  // The back ends count on zeros past each field's length.
  std::copy_n(request.input + offsetof(JobInput, sk_seed), params->n, input.sk_seed);
  std::copy_n(request.input + offsetof(JobInput, pk_seed), params->n, input.pk_seed);
  std::copy_n(request.input + offsetof(JobInput, pk_root), params->n, input.pk_root);
  std::copy_n(request.input + offsetof(JobInput, digest), params->digest_bytes(), input.digest);
  body = buffer_.get();
  std::ranges::copy(payload, body);
  on_done = complete;
  if (shared_.open_bytes.fetch_add(cost_in_bytes()) == 0) shared_.last_progress = received_;
}

void ClientJob::complete(Job& task) noexcept {
  std::unique_ptr<ClientJob> job(static_cast<ClientJob*>(&task));
  const Clock::time_point now = Clock::now();
  job->shared_.last_progress = now;
  if (job->operation == Operation::sign) job->shared_.metrics.record_latency(now - job->received_);
  const std::shared_ptr<Mailbox> mailbox = std::move(job->mailbox_);
  mailbox->put(std::move(job));
}

void Mailbox::put(std::unique_ptr<ClientJob> job) noexcept {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  if (jobs_.empty()) wakeup_.signal();
  jobs_.push(*job.release());
}

std::unique_ptr<ClientJob> Mailbox::take() noexcept {
  const std::lock_guard lock(mutex_);
  if (jobs_.empty()) return nullptr;
  if (jobs_.size() == 1) wakeup_.clear();
  return std::unique_ptr<ClientJob>(static_cast<ClientJob*>(&jobs_.pop()));
}

void Mailbox::close() noexcept {
  std::unique_lock lock(mutex_);
  closed_ = true;
  lock.unlock();
  while (take() != nullptr) {
  }
}

}  // namespace hashgrove::service
