#include "provider/service/session.h"

#include <poll.h>

namespace hashgrove::service {
namespace {

using namespace std::chrono_literals;
using namespace protocol;

// Past these a client's requests are left unread, which holds it back and nobody else.
constexpr size_t kMaxJobsPerClient = 1024;
constexpr size_t kMaxBytesPerClient = 16 << 20;
constexpr size_t kMaxBytesInAll = 512 << 20;

constexpr auto kStallLimit = 5s;
constexpr auto kHeartbeatInterval = 200ms;
// A back end that completes nothing for this long is hung, and clients are left to notice.
constexpr auto kHungAfter = 10s;

constexpr int kTickMilliseconds = 100;

}  // namespace

Session::Session(SharedState& shared, Descriptor socket)
    : shared_(shared), socket_(std::move(socket)) {
  unsubmitted_.reserve(kMaxJobsPerClient);
  ++shared_.metrics.clients;
}

Session::~Session() {
  for (Job* job : unsubmitted_) delete static_cast<ClientJob*>(job);
  mailbox_->close();
  --shared_.metrics.clients;
}

void Session::run(int stop_descriptor) {
  while (true) {
    const bool writing = outbox_.size() != 0;
    const bool at_rest = greeted_ && !writing && inbox_.size() == 0 && open_jobs_ == 0;
    const auto wanted = static_cast<short>((has_room() ? POLLIN : 0) | (writing ? POLLOUT : 0));
    pollfd events[] = {{socket_.get(), wanted, 0},
                       {stop_descriptor, POLLIN, 0},
                       {mailbox_->descriptor(), POLLIN, 0}};
    if (poll(events, std::size(events), at_rest ? -1 : kTickMilliseconds) < 0 && errno != EINTR)
      throw_system_error("poll");
    if (events[1].revents != 0 || !advance(events[0].revents, Clock::now())) return;
  }
}

bool Session::advance(short events, Clock::time_point now) {
  if ((events & (POLLHUP | POLLERR)) != 0) return false;
  const bool input_was_settled = greeted_ && inbox_.size() == 0;
  if (input_was_settled || !has_room()) input_settled_ = now;
  if ((events & POLLIN) != 0 && !inbox_.receive(socket_.get(), kMaxPayloadBytes)) return false;
  if (outbox_.size() == 0) output_settled_ = now;
  if (open_jobs_ == 0) last_sent_ = now;
  if (now - last_sent_ >= kHeartbeatInterval && outbox_.size() == 0 &&
      now - shared_.last_progress.load() < kHungAfter) {
    reply(0, Kind::heartbeat, Status::ok, {});
  }

  // Answering and sending make room for requests that were read earlier.
  for (bool again = true; again;) {
    const bool understood = read_requests(now);
    const bool held_back = !has_room();
    submit_jobs();
    answer_jobs();
    const std::optional<size_t> sent = outbox_.send(socket_.get());
    if (!understood) return drop();
    if (!sent) return false;
    if (*sent != 0) output_settled_ = last_sent_ = now;
    again = held_back && has_room();
  }
  return now - std::min(input_settled_, output_settled_) < kStallLimit || drop();
}

// A client with nothing open always gets one job in, however full the others have made the shared.
bool Session::has_room() const {
  return open_bytes_ + outbox_.size() < kMaxBytesPerClient &&
         (open_jobs_ == 0 || (open_jobs_ < window_ && shared_.open_bytes < kMaxBytesInAll));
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
      take_job(request, inbox_.bytes().first(size).subspan(sizeof(Request)));
    } else if (request.kind == Kind::status) {
      const std::string status = shared_.metrics.to_json(shared_.engine);
      reply(request.id, Kind::status, Status::ok,
            {reinterpret_cast<const uint8_t*>(status.data()), status.size()});
    } else {
      shared_.engine.report_fault();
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
  shared_.metrics.client_fallbacks += hello->fallbacks;
  inbox_.consume(sizeof(Hello));
  greeted_ = true;
  return true;
}

void Session::take_job(const Request& request, Bytes payload) {
  auto job = std::make_unique<ClientJob>(shared_, mailbox_, request, payload);
  if (!unsubmitted_.empty() &&
      (unsubmitted_[0]->params != job->params || unsubmitted_[0]->operation != job->operation)) {
    submit_jobs();
  }
  window_ = std::min(kMaxJobsPerClient,
                     shared_.engine.window(*job->params, job->operation, open_jobs_ + 1));
  ++open_jobs_;
  open_bytes_ += job->cost_in_bytes();
  unsubmitted_.push_back(job.release());
}

void Session::submit_jobs() {
  // A client that waits for one job leaves this thread nothing else to do.
  if (unsubmitted_.size() == 1 && open_jobs_ == 1 && inbox_.size() == 0 && outbox_.size() == 0)
    unsubmitted_[0]->may_run_here = true;
  shared_.engine.submit(unsubmitted_);
  unsubmitted_.clear();
}

void Session::answer_jobs() {
  while (const std::unique_ptr<ClientJob> job = mailbox_->take()) {
    --open_jobs_;
    open_bytes_ -= job->cost_in_bytes();
    reply(job->id(), static_cast<Kind>(job->operation), job->status,
          job->status == Status::ok ? job->output() : Bytes());
  }
}

void Session::reply(uint32_t id, Kind kind, Status status, Bytes payload) {
  outbox_.append(bytes_of(Response{id, kind, status, 0, static_cast<uint32_t>(payload.size())}),
                 payload);
}

bool Session::drop() {
  ++shared_.metrics.clients_dropped;
  return false;
}

}  // namespace hashgrove::service
