#include "provider/service/session.h"

#include <poll.h>

namespace hashgrove::service {
namespace {

using namespace std::chrono_literals;
using namespace protocol;

// Past these a client's requests are left unread, which holds it back and nobody else.
constexpr size_t kMaxOrdersPerClient = 1024;
constexpr size_t kMaxBytesPerClient = 16 << 20;
constexpr size_t kMaxBytesInAll = 512 << 20;

constexpr auto kStallLimit = 5s;
constexpr auto kHeartbeatInterval = 200ms;
// A back end that completes nothing for this long is hung, and clients are left to notice.
constexpr auto kHungAfter = 10s;

void order_finished(Task& task) noexcept {
  auto& shop = *static_cast<Shop*>(task.owner);
  const std::lock_guard lock(shop.mutex);
  if (shop.finished.empty()) shop.wakeup.signal();
  shop.finished.push(task);
}

}  // namespace

void Shop::distribute(Clock::time_point now) {
  std::unique_lock lock(mutex);
  JobList orders = std::exchange(finished, {});
  if (!orders.empty()) wakeup.clear();
  lock.unlock();
  if (!orders.empty() || open_orders == 0) last_progress = now;
  while (!orders.empty()) {
    const std::unique_ptr<Order> order(static_cast<Order*>(&orders.pop()));
    --open_orders;
    open_bytes -= order->cost_in_bytes();
    if (order->operation == Operation::sign) metrics.record_latency(now - order->received);
    if (const std::shared_ptr<Session> session = order->session.lock()) session->answer(*order);
  }
}

Session::Session(Shop& shop, Descriptor socket, Clock::time_point now)
    : shop_(shop),
      socket_(std::move(socket)),
      input_settled_(now),
      output_settled_(now),
      last_sent_(now) {
  unsubmitted_.reserve(kMaxOrdersPerClient);
}

short Session::wanted_events() const {
  return static_cast<short>((has_room() ? POLLIN : 0) | (outbox_.size() != 0 ? POLLOUT : 0));
}

bool Session::advance(short events, Clock::time_point now) {
  if ((events & (POLLHUP | POLLERR)) != 0) return false;
  const bool input_was_settled = greeted_ && inbox_.size() == 0;
  if (input_was_settled || !has_room()) input_settled_ = now;
  if ((events & POLLIN) != 0 && !inbox_.receive(socket_.get(), kMaxPayloadBytes)) return false;
  if (outbox_.size() == 0) output_settled_ = now;
  if (open_orders_ == 0) last_sent_ = now;
  if (now - last_sent_ >= kHeartbeatInterval && outbox_.size() == 0 &&
      now - shop_.last_progress < kHungAfter) {
    reply(0, Kind::heartbeat, Status::ok, {});
  }

  // Sending may make room for requests that were read earlier, and those may be answered at once.
  for (int pass = 0; pass < 2; ++pass) {
    const bool understood = read_requests(now);
    submit_orders();
    const std::optional<size_t> sent = outbox_.send(socket_.get());
    if (!understood) return drop();
    if (!sent) return false;
    if (*sent != 0) output_settled_ = last_sent_ = now;
  }
  return now - std::min(input_settled_, output_settled_) < kStallLimit || drop();
}

void Session::answer(Order& order) {
  --open_orders_;
  open_bytes_ -= order.cost_in_bytes();
  reply(order.id, static_cast<Kind>(order.operation), order.status,
        order.status == Status::ok ? order.output() : Bytes());
}

// A client with nothing open always gets one order in, however full the others have made the shop.
bool Session::has_room() const {
  return open_bytes_ + outbox_.size() < kMaxBytesPerClient &&
         (open_orders_ == 0 || (open_orders_ < window_ && shop_.open_bytes < kMaxBytesInAll));
}

bool Session::read_requests(Clock::time_point now) {
  if (!greeted_ && !greet()) return false;
  while (greeted_ && has_room() && inbox_.size() >= sizeof(Request)) {
    Wiped<Request> request{};
    std::memcpy(static_cast<Request*>(&request), inbox_.bytes().data(), sizeof(Request));
    if (!request.well_formed()) return false;
    const size_t size = sizeof(Request) + request.payload_bytes();
    if (inbox_.size() < size) break;
    if (request.is_job()) {
      take_order(request, inbox_.bytes().first(size).subspan(sizeof(Request)), now);
    } else if (request.kind == Kind::status) {
      const std::string status = shop_.metrics.to_json(shop_.engine);
      reply(request.id, Kind::status, Status::ok,
            {reinterpret_cast<const uint8_t*>(status.data()), status.size()});
    } else {
      shop_.engine.report_fault();
    }
    inbox_.consume(size);
    input_settled_ = now;
  }
  return true;
}

// A client of another version learns ours before it is dropped.
bool Session::greet() {
  const std::optional<Hello> hello = inbox_.peek<Hello>();
  if (!hello) return true;
  if (hello->magic != kMagic) return false;
  outbox_.append(bytes_of(Hello{}));
  if (hello->version != kVersion) return false;
  shop_.metrics.client_fallbacks += hello->fallbacks;
  inbox_.consume(sizeof(Hello));
  greeted_ = true;
  return true;
}

void Session::take_order(const Request& request, Bytes payload, Clock::time_point now) {
  auto order = std::make_unique<Order>();
  const Params& params = kSets[request.set];
  order->params = &params;
  order->operation = static_cast<Operation>(request.kind);
  order->replica = request.replica;
  // The back ends count on zeros past each field's length.
  std::copy_n(request.input + offsetof(JobInput, sk_seed), params.n, order->input.sk_seed);
  std::copy_n(request.input + offsetof(JobInput, pk_seed), params.n, order->input.pk_seed);
  std::copy_n(request.input + offsetof(JobInput, pk_root), params.n, order->input.pk_root);
  std::copy_n(request.input + offsetof(JobInput, digest), params.digest_bytes(),
              order->input.digest);
  order->buffer = std::make_unique_for_overwrite<uint8_t[]>(params.body_bytes());
  order->body = order->buffer.get();
  std::ranges::copy(payload, order->body);
  order->owner = &shop_;
  order->on_complete = order_finished;
  order->session = weak_from_this();
  order->id = request.id;
  order->received = now;

  if (!unsubmitted_.empty() &&
      (unsubmitted_[0]->params != &params || unsubmitted_[0]->operation != order->operation)) {
    submit_orders();
  }
  window_ = std::min(kMaxOrdersPerClient,
                     shop_.engine.window(params, order->operation, open_orders_ + 1));
  ++open_orders_;
  ++shop_.open_orders;
  open_bytes_ += order->cost_in_bytes();
  shop_.open_bytes += order->cost_in_bytes();
  unsubmitted_.push_back(order.release());
}

void Session::submit_orders() {
  shop_.engine.submit(unsubmitted_);
  unsubmitted_.clear();
}

void Session::reply(uint32_t id, Kind kind, Status status, Bytes payload) {
  outbox_.append(bytes_of(Response{id, kind, status, 0, static_cast<uint32_t>(payload.size())}),
                 payload);
}

bool Session::drop() {
  ++shop_.metrics.clients_dropped;
  return false;
}

}  // namespace hashgrove::service
