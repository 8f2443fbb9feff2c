#include "provider/service/order.h"

namespace hashgrove::service {

Order::Order(Shop& shop, std::shared_ptr<Mailbox> mailbox, const protocol::Request& request,
             Bytes payload)
    : shop_(shop),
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
  on_complete = complete;
  if (shop_.open_bytes.fetch_add(cost_in_bytes()) == 0) shop_.last_progress = received_;
}

void Order::complete(Task& task) noexcept {
  std::unique_ptr<Order> order(static_cast<Order*>(&task));
  const Clock::time_point now = Clock::now();
  order->shop_.last_progress = now;
  if (order->operation == Operation::sign)
    order->shop_.metrics.record_latency(now - order->received_);
  const std::shared_ptr<Mailbox> mailbox = std::move(order->mailbox_);
  mailbox->put(std::move(order));
}

void Mailbox::put(std::unique_ptr<Order> order) noexcept {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  if (orders_.empty()) wakeup_.signal();
  orders_.push(*order.release());
}

std::unique_ptr<Order> Mailbox::take() noexcept {
  const std::lock_guard lock(mutex_);
  if (orders_.empty()) return nullptr;
  if (orders_.size() == 1) wakeup_.clear();
  return std::unique_ptr<Order>(static_cast<Order*>(&orders_.pop()));
}

void Mailbox::close() noexcept {
  std::unique_lock lock(mutex_);
  closed_ = true;
  lock.unlock();
  while (take() != nullptr) {
  }
}

}  // namespace hashgrove::service
