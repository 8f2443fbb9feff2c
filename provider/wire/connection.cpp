#include "provider/wire/connection.h"

#include <poll.h>

#include <algorithm>

#include "cpu/core/hash/secret.h"
#include "provider/wire/refusal.h"

namespace hashgrove::protocol {
namespace {

using namespace std::chrono_literals;

// The reader looks up this often, which spares each job a system call to arm its time limit.
constexpr auto kTick = 100ms;
constexpr auto kProbeInterval = 250ms;
// A heartbeat is overdue by then.
constexpr auto kSuspectSilence = 300ms;
// A service that was given up, and now takes a connection, has this long to show that it is back.
constexpr auto kHelloPatience = 250ms;
constexpr auto kOverloadMemory = 1s;
// With this many at the service, further requests go out together with the next answers read. That
// spares each a system call, and the service a wake-up.
constexpr size_t kJobsBeforeGathering = 64;
constexpr size_t kInboxBytes = 4 * kMaxPayloadBytes;

Kind kind_of(const RemoteJob& job) {
  return job.held ? Kind::sign_held : static_cast<Kind>(job.operation);
}

bool fits(const Response& response, Bytes payload, RemoteJob& job) {
  if (response.kind != kind_of(job) || response.status > Status::out_of_memory) return false;
  if (response.status == Status::ok) return payload.size() == job.answer().size();
  return response.status != Status::bad_signature || job.operation == Operation::verify;
}

void finish_refused(RemoteJob& job, Status status, Bytes cause) noexcept {
  if (status == Status::bad_signature) return job.finish(status);
  try {
    job.refusal = std::make_shared<const Error>(decode_refusal(status, cause));
  } catch (const std::bad_alloc&) {
    status = Status::out_of_memory;
  }
  job.finish(status, "reported by the service");
}

}  // namespace

Connection::Connection(Endpoint& service, std::atomic<uint64_t>& unreported_fallbacks)
    : service_(service),
      unreported_fallbacks_(unreported_fallbacks),
      thread_("hashgrove-io", 1, mutex_, [this](Lock& lock) { work(lock); }) {}

// It never waits: one call connects, and a later one finds the service's hello.
bool Connection::worth_trying() noexcept {
  if (!down_) return true;
  Lock lock(mutex_);
  if (!reading_ && (socket_ || Clock::now() >= last_failure_ + kProbeInterval))
    take_turn(lock, 0ms);
  return !down_;
}

Health Connection::health() noexcept {
  Lock lock(mutex_);
  if (pending_.empty()) look(lock);
  const Clock::time_point now = Clock::now();
  if (down_ || (!pending_.empty() && now - last_heard_ > kSuspectSilence)) return Health::down;
  return now < overloaded_until_ ? Health::overloaded : Health::well;
}

bool Connection::has_thread() noexcept {
  const Lock lock(mutex_);
  return thread_.count() != 0 || thread_.rouse();
}

void Connection::read_answers() noexcept {
  Lock lock(mutex_);
  if (reading_ || pending_.empty()) return;
  take_turn(lock, 0ms);
  if (!socket_ && !pending_.empty()) take_turn(lock, 0ms);
}

void Connection::submit(Jobs jobs) noexcept {
  const auto& leader = static_cast<const RemoteJob&>(*jobs[0]);
  const bool caller_reads = leader.watch != nullptr;
  const bool caller_waits = leader.may_run_here;
  const bool is_handshake = leader.is_handshake;
  const Clock::time_point deadline = leader.deadline;
  JobList refused;
  JobList barred;
  Lock lock(mutex_);
  // The relay may have gone since, and the service have taken its place.
  if (bars_seeds() && leader.carries_seed() && !reading_) take_turn(lock, 0ms);
  if (is_handshake && service_.outage.given_up()) look(lock);
  const Clock::time_point now = Clock::now();
  if (pending_.empty()) {
    if (!unanswered_ || now - last_request_ > kSilenceLimit) last_heard_ = now;
    silence_limit_ = kSilenceLimit;
  }
  if (is_handshake) {
    last_request_ = now;
    first_deadline_ = std::min(first_deadline_, deadline);
    // That leaves time to sign on the CPU instead.
    silence_limit_ =
        std::clamp<Clock::duration>((deadline - now) / 2, kSuspectSilence, kSilenceLimit);
  }
  const uint64_t first = next_number_;
  for (Job* job : jobs) {
    if (bars_seeds() && static_cast<RemoteJob*>(job)->carries_seed()) {
      barred.push(*job);
      continue;
    }
    try {
      if (pending_.size() == kMaxPending) throw std::bad_alloc();
      pending_.emplace_hint(pending_.end(), next_number_++, static_cast<RemoteJob*>(job));
    } catch (const std::bad_alloc&) {
      refused.push(*job);
    }
  }
  load_ = pending_.size();
  if (sent_jobs_ < kJobsBeforeGathering || is_handshake) send_requests();
  const uint64_t end = next_number_;
  if (is_handshake) expire_handshakes(lock);
  // A thread that goes on listening needs no waking for the next job.
  listen_until_ = caller_waits || caller_reads ? now : now + Workers::kRetireAfter;
  if (caller_reads) {
    move_watch();
  } else if ((caller_waits && !reading_) || !thread_.rouse()) {
    wait_for_jobs(lock, first, end);
  }
  lock.unlock();
  barred.fail_all(Status::unavailable, kNoSeeds.text);
  refused.fail_all(Status::overloaded, "more than 4096 jobs are waiting for the service");
}

void Connection::drop_cancelled() noexcept {
  Lock lock(mutex_);
  expire_handshakes(lock);
  fail_pending(lock, Status::cancelled, nullptr,
               [](const RemoteJob& job) { return job.is_cancelled(); });
}

void Connection::stop() noexcept {
  Lock lock(mutex_);
  if (socket_) shutdown(socket_.get(), SHUT_RDWR);
  thread_.stop(lock);
  lock.lock();
  turn_ended_.wait(lock, [this] { return !reading_; });
  take_turn(lock, 0ms);
}

void Connection::work(Lock& lock) noexcept {
  do {
    while (!thread_.stopping() && (!pending_.empty() || (socket_ && Clock::now() < listen_until_)))
      read_or_wait(lock);
  } while (thread_.idle(lock));
}

void Connection::wait_for_jobs(Lock& lock, uint64_t first, uint64_t end) {
  while (pending_.lower_bound(first) != pending_.lower_bound(end)) read_or_wait(lock);
}

void Connection::read_or_wait(Lock& lock) {
  if (reading_) {
    turn_ended_.wait(lock);
  } else {
    const Clock::time_point now = Clock::now();
    const Clock::time_point until =
        pending_.empty() ? now + kTick : std::clamp(next_expiry(), now, now + kTick);
    take_turn(lock, std::chrono::ceil<std::chrono::milliseconds>(until - now));
  }
}

// Learns what it can of the service without waiting, and leaves a connection open if it can.
void Connection::look(Lock& lock) noexcept {
  if (reading_) return;
  if (socket_) take_turn(lock, 0ms);
  if (!socket_) take_turn(lock, 0ms);
}

void Connection::take_turn(Lock& lock, std::chrono::milliseconds wait) noexcept {
  reading_ = true;
  const Problem* problem = &kStopped;
  try {
    if (!thread_.stopping()) problem = exchange(lock, wait);
  } catch (const std::exception&) {
    if (!lock.owns_lock()) lock.lock();
    problem = &kNoDescriptor;
  }
  if (problem != nullptr) disconnect(lock, *problem);
  expire_handshakes(lock);
  move_watch();
  reading_ = false;
  turn_ended_.notify_all();
}

const Problem* Connection::exchange(Lock& lock, std::chrono::milliseconds wait) {
  if (!socket_) {
    const Clock::duration pause = last_attempt_ + kReconnectInterval - Clock::now();
    if (pause <= 0ms || !service_.outage.begun()) return connect();
    lock.unlock();
    std::this_thread::sleep_for(std::min<Clock::duration>(pause, wait));
    lock.lock();
    return nullptr;
  }
  const bool open = send_requests();
  const auto events = static_cast<short>(outbox_.size() != 0 ? POLLIN | POLLOUT : POLLIN);
  lock.unlock();
  pollfd event{socket_.number(), events, 0};
  if (open && wait != 0ms) poll(&event, 1, static_cast<int>(wait.count()));
  if (!greeting_.done()) return read_hello(lock);
  const std::optional<size_t> received = inbox_.receive(socket_.get(), kInboxBytes);
  lock.lock();
  if (!received || (!open && *received == 0)) return &kClosed;
  const Clock::time_point now = Clock::now();
  if (*received != 0) {
    last_heard_ = now;
    unanswered_ = false;
  }
  if (!pending_.empty() && now - last_heard_ > silence_limit_) return &kSilent;
  for (Response response{}; inbox_.peek(response); inbox_.consume(response.frame_bytes())) {
    if (response.payload_bytes > kMaxPayloadBytes) return &kNonsense;
    if (inbox_.size() < response.frame_bytes()) break;
    if (response.kind == Kind::heartbeat) continue;
    const Bytes payload = inbox_.bytes().subspan(sizeof response, response.payload_bytes);
    if (const Problem* problem = deliver(lock, response, payload)) return problem;
  }
  send_requests();
  return nullptr;
}

const Problem* Connection::connect() {
  hello_.fallbacks = unreported_fallbacks_.exchange(0);
  last_attempt_ = last_heard_ = Clock::now();
  // A frozen service takes connections too.
  if (last_problem_ != &kSilent) hello_due_ = last_attempt_ + kHelloPatience;
  return greeting_.send(service_, hello_, socket_);
}

// Takes the lock. No seed is pending by the time that another thread can send.
const Problem* Connection::read_hello(Lock& lock) {
  lock.lock();
  if (const Problem* problem = greeting_.receive(socket_.get())) return problem;
  if (!greeting_.done()) return Clock::now() - last_attempt_ > kSilenceLimit ? &kSilent : nullptr;
  last_heard_ = Clock::now();
  hello_.fallbacks = 0;
  down_ = unanswered_ = false;
  if (bars_seeds()) {
    fail_pending(lock, Status::unavailable, kNoSeeds.text,
                 [](const RemoteJob& job) { return job.carries_seed(); });
  }
  proven_ = pending_.empty();
  send_requests();
  return nullptr;
}

const Problem* Connection::deliver(Lock& lock, const Response& response, Bytes payload) {
  const uint64_t number = next_number_ - (static_cast<uint32_t>(next_number_) - response.id);
  if (number >= first_unsent_) return &kNonsense;
  const auto entry = pending_.find(number);
  if (entry == pending_.end()) return nullptr;  // it was cancelled
  RemoteJob& job = *entry->second;
  if (!fits(response, payload, job)) return &kNonsense;
  forget(entry);
  move_watch();
  proven_ = true;
  service_.outage.end();
  if (response.status == Status::overloaded) overloaded_until_ = Clock::now() + kOverloadMemory;
  lock.unlock();
  if (response.status == Status::ok) {
    // GCC 12 makes a loop over bytes of std::ranges::copy here.
    std::copy_n(payload.data(), payload.size(), job.answer().data());
    job.finish(Status::ok);
  } else {
    finish_refused(job, response.status, payload);
  }
  lock.lock();
  return nullptr;
}

// False once the connection has ended. It stays short of the service's limit on open requests, so
// that a cancellation never waits unread behind them.
bool Connection::send_requests() noexcept {
  if (!greeting_.done()) return true;
  auto next = pending_.lower_bound(first_unsent_);
  while (true) {
    try {
      if (service_.unreported_overloads.load(std::memory_order_relaxed) != 0)
        outbox_.append(
            wire_bytes(Header{service_.unreported_overloads.exchange(0), Kind::overloads}));
      for (; next != pending_.end() && outbox_.size() < kMaxPayloadBytes &&
             sent_jobs_ + 1 < kMaxOpenRequests;
           ++next) {
        write_request(next->first, *next->second);
        first_unsent_ = next->first + 1;
        ++sent_jobs_;
      }
    } catch (const std::bad_alloc&) {
      next = pending_.end();  // the next turn tries again
    }
    if (outbox_.size() == 0) return true;
    const std::optional<size_t> sent = outbox_.send(socket_.get());
    if (!sent || outbox_.size() != 0) return sent.has_value();
  }
}

void Connection::write_request(uint64_t number, const RemoteJob& job) {
  Header header{static_cast<uint32_t>(number), kind_of(job),
                static_cast<uint8_t>(set_index(*job.params))};
  header.flags = (job.is_handshake ? kHandshake : 0) | (job.checked ? kNeedsFaultCheck : 0);
  if (!job.held) {
    Wiped<JobRequest> request{{header, {}}};
    std::memcpy(request.input, &job.input, sizeof request.input);
    const bool has_body = job.operation == Operation::verify;
    outbox_.append(wire_bytes<JobRequest>(request),
                   {job.body, has_body ? job.params->body_bytes() : 0});
  } else {
    header.flags |= job.held->flags;
    const auto size = static_cast<uint32_t>(job.held->encoded.size());
    outbox_.append(wire_bytes(HeldRequest{header, job.held->key, size}), job.held->encoded);
  }
}

// Jobs that stay pending are sent again on the next connection.
void Connection::disconnect(Lock& lock, const Problem& problem) {
  const bool try_again = &problem == &kClosed && proven_;
  if (watch_) std::exchange(watch_, nullptr)->remove(socket_.get());
  // A forked child may hold a copy of the descriptor, which would keep the connection open.
  if (socket_) shutdown(socket_.get(), SHUT_RDWR);
  socket_ = KeptDescriptor();
  inbox_.clear();
  outbox_.clear();
  unreported_fallbacks_ += hello_.fallbacks;
  hello_ = {};
  greeting_ = {};
  proven_ = false;
  first_unsent_ = sent_jobs_ = 0;
  hello_due_ = {};
  last_problem_ = &problem;
  if (try_again) return;

  last_failure_ = Clock::now();
  down_ = true;
  const bool may_be_restart = problem.passing && service_.outage.note_failure(last_failure_);
  // A handshake has a limit of its own.
  fail_pending(lock, Status::unavailable, problem.text, [&](const RemoteJob& job) {
    return !job.held || !(job.is_handshake ? problem.passing : may_be_restart);
  });
}

Clock::time_point Connection::next_expiry() const {
  const bool hopeless = service_.outage.given_up() && !greeting_.done();
  if (!hopeless || first_deadline_ == Clock::time_point::max()) return first_deadline_;
  return std::min(first_deadline_, hello_due_);
}

void Connection::expire_handshakes(Lock& lock) {
  const Clock::time_point now = Clock::now();
  if (now < next_expiry()) return;
  const bool away = !greeting_.done() || now - last_heard_ > kSuspectSilence;
  if (std::ranges::any_of(pending_, [&](const auto& job) { return job.second->deadline <= now; })) {
    if (away) service_.outage.give_up();
    if (!away) overloaded_until_ = now + kOverloadMemory;
    unanswered_ = last_heard_ <= last_request_;
  }
  const bool all = service_.outage.given_up() && !greeting_.done() && now >= hello_due_;
  first_deadline_ = Clock::time_point::max();
  const Problem& problem = down_ ? *last_problem_ : kSilent;
  fail_pending(lock, away ? Status::unavailable : Status::cancelled, problem.text,
               [&](const RemoteJob& job) {
                 if (job.is_handshake && (all || job.deadline <= now)) return true;
                 first_deadline_ = std::min(first_deadline_, job.deadline);
                 return false;
               });
}

// The service is told of those that it has.
template <class Condition>
void Connection::fail_pending(Lock& lock, Status status, const char* reason,
                              const Condition& condition) {
  JobList failed;
  for (auto entry = pending_.begin(); entry != pending_.end();) {
    if (!condition(*entry->second)) {
      ++entry;
      continue;
    }
    const uint64_t number = entry->first;
    failed.push(*entry->second);
    entry = forget(entry);
    try {
      if (number < first_unsent_)
        outbox_.append(wire_bytes(Header{static_cast<uint32_t>(number), Kind::cancel}));
    } catch (const std::bad_alloc&) {
      continue;  // its answer is ignored
    }
  }
  if (failed.empty()) return;
  send_requests();
  move_watch();
  lock.unlock();
  failed.fail_all(status, reason);
  lock.lock();
}

Connection::Pending::iterator Connection::forget(Pending::iterator entry) {
  if (entry->first < first_unsent_) --sent_jobs_;
  load_ = pending_.size() - 1;
  return pending_.erase(entry);
}

// Where the oldest job has no watch, it has a reader.
void Connection::move_watch() {
  const bool wanted = socket_ && !pending_.empty();
  const AnswerWatch* oldest = wanted ? pending_.begin()->second->watch.get() : nullptr;
  if (oldest == watch_.get()) return;
  const int socket = socket_.get();
  if (watch_) watch_->remove(socket);
  watch_ = wanted ? pending_.begin()->second->watch : nullptr;
  if (watch_) watch_->add(socket);
}

}  // namespace hashgrove::protocol
