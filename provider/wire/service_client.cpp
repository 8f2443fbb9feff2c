#include "provider/wire/service_client.h"

#include <poll.h>
#include <sys/socket.h>

#include "cpu/core/contract/job_queue.h"

namespace hashgrove {
namespace {

using namespace std::chrono_literals;
using namespace protocol;

// A busy service sends heartbeats five times as often.
constexpr auto kSilenceLimit = 1s;
constexpr auto kRetryInterval = 250ms;
constexpr int kPollMilliseconds = 250;
// Past this a wake-up hardly counts, and other threads' jobs may need the reading thread.
constexpr int kPromptMilliseconds = 20;

constexpr const char* kAbsent = "the service is not listening on its socket";
constexpr const char* kForbidden = "this user may not open the service's socket; see its --allow";
constexpr const char* kUntrusted =
    "the service runs as another user, whom 'service_users' does not name";
constexpr const char* kSilent = "the service does not answer";
constexpr const char* kRejected = "the service turned this client away; see its --allow";
constexpr const char* kClosed = "the service closed the connection";
constexpr const char* kNonsense = "the service's answer is not of this protocol";
constexpr const char* kStopped = "the service's client has stopped";

const char* greet(const std::string& path, TrustedUsers trusted, uint64_t fallbacks,
                  Descriptor& socket) {
  socket = connect_to(path);
  if (!socket) return errno == EACCES ? kForbidden : kAbsent;
  if (trusted && !peer_is_trusted(socket.get(), *trusted)) return kUntrusted;
  const Hello hello{.fallbacks = fallbacks};
  return send(socket.get(), &hello, sizeof hello, MSG_NOSIGNAL) == sizeof hello ? nullptr
                                                                                : kRejected;
}

bool is_ours(const Hello& hello) { return hello.magic == kMagic && hello.version == kVersion; }

}  // namespace

bool ServiceClient::worth_trying() noexcept {
  const std::lock_guard lock(mutex_);
  return Clock::now() >= retry_at_ && request_connection() && !down_;
}

void ServiceClient::submit(Jobs jobs) noexcept {
  JobList refused;
  std::unique_lock lock(mutex_);
  const bool running = request_connection();
  if (pending_.empty()) last_heard_ = Clock::now();
  for (Job* job : jobs) {
    Wiped<Request> request{{next_id_++,
                            static_cast<Kind>(job->operation),
                            static_cast<uint8_t>(set_index(*job->params)),
                            job->replica,
                            0,
                            {}}};
    std::memcpy(request.input, &job->input, sizeof request.input);
    try {
      if (!running || pending_.size() == kMaxPending) {
        refused.push(*job);
        continue;
      }
      pending_.emplace(request.id, job);
      outbox_.append(bytes_of<Request>(request), {job->body, request.payload_bytes()});
    } catch (const std::bad_alloc&) {
      pending_.erase(request.id);
      refused.push(*job);
    }
  }
  if (greeted_) {
    outbox_.send(socket_.get());
    if (outbox_.size() != 0) wakeup_->signal();
  }
  lock.unlock();
  refused.fail_all(running ? Status::overloaded : Status::unavailable,
                   running ? "more than 4096 jobs are waiting for the service" : kStopped);
}

void ServiceClient::run_or_submit(Job& job) noexcept {
  Job* const one[] = {&job};
  std::unique_lock reading(reading_, std::defer_lock);
  std::unique_lock lock(mutex_);
  const bool alone = greeted_ && !stopping_ && pending_.empty() && reading.try_lock();
  lock.unlock();
  if (!alone) return submit(one);
  watch_->suspend();
  submit(one);
  read_own_answer(&job);
  watch_->resume();
  if (inbox_.size() != 0) wakeup_->signal();
}

void ServiceClient::stop() noexcept {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  Thread thread = std::move(thread_);
  if (wakeup_) wakeup_->signal();
  lock.unlock();
  if (thread.joinable()) thread.join();
  disconnect(kStopped);
}

void ServiceClient::clear_cache() noexcept {
  const std::lock_guard lock(mutex_);
  if (!greeted_) return;
  try {
    outbox_.append(bytes_of(Request{0, Kind::clear_cache, 0, 0, 0, {}}));
    wakeup_->signal();
  } catch (const std::bad_alloc&) {
    return;  // the next fault asks again
  }
}

// Under the lock. False if there is no thread to connect.
bool ServiceClient::request_connection() noexcept {
  if (stopping_) return false;
  if (wanted_) return true;
  try {
    if (!wakeup_) wakeup_.emplace();
    if (!thread_.joinable()) thread_ = Thread("hashgrove-io", [this] { run(); });
  } catch (const std::exception&) {
    return false;
  }
  wanted_ = true;
  wakeup_->signal();
  return true;
}

void ServiceClient::run() noexcept {
  while (true) {
    std::unique_lock lock(mutex_);
    if (stopping_) return;
    const bool wanted = wanted_;
    lock.unlock();
    if (!wanted) {
      pollfd event{wakeup_->descriptor(), POLLIN, 0};
      poll(&event, 1, -1);
      wakeup_->clear();
      continue;
    }
    try {
      disconnect(converse());
    } catch (const std::exception&) {
      disconnect("no memory or no descriptor for the service's answers");
    }
  }
}

// Runs one connection, and returns why it ended.
const char* ServiceClient::converse() {
  Descriptor socket;
  const uint64_t fallbacks = unreported_fallbacks_;
  if (const char* problem = greet(settings_.service, settings_.service_users, fallbacks, socket))
    return problem;
  std::unique_lock lock(mutex_);
  socket_ = std::move(socket);
  watch_.emplace(socket_.get());
  last_heard_ = Clock::now();
  while (!stopping_) {
    if (greeted_ && !outbox_.send(socket_.get())) return kClosed;
    const bool writing = greeted_ && outbox_.size() != 0;
    pollfd events[] = {{watch_->descriptor(), POLLIN, 0},
                       {wakeup_->descriptor(), POLLIN, 0},
                       {writing ? socket_.get() : -1, POLLOUT, 0}};
    lock.unlock();
    // Waking now and then spares each job a system call to arm the time limit.
    poll(events, std::size(events), kPollMilliseconds);
    if (events[1].revents != 0) wakeup_->clear();
    const std::lock_guard reading(reading_);
    const std::optional<size_t> received = inbox_.receive(socket_.get(), 4 * kMaxPayloadBytes);
    lock.lock();
    if (!received) return greeted_ ? kClosed : kRejected;
    if (*received != 0) last_heard_ = Clock::now();
    if ((!greeted_ || !pending_.empty()) && Clock::now() - last_heard_ > kSilenceLimit)
      return kSilent;
    if (!greeted_) {
      const std::optional<Hello> hello = inbox_.peek<Hello>();
      if (!hello) continue;
      if (!is_ours(*hello)) return kNonsense;
      inbox_.consume(sizeof(Hello));
      unreported_fallbacks_ -= fallbacks;
      greeted_ = true;
      down_ = false;
      retry_at_ = {};
    }
    lock.unlock();
    if (const char* problem = read_responses()) return problem;
    lock.lock();
  }
  return kStopped;
}

const char* ServiceClient::read_responses() {
  while (const std::optional<Response> response = inbox_.peek<Response>()) {
    if (response->payload_bytes > kMaxPayloadBytes) return kNonsense;
    if (inbox_.size() < response->frame_bytes()) break;
    if (response->kind != Kind::heartbeat && !deliver(*response)) return kNonsense;
    inbox_.consume(response->frame_bytes());
  }
  return nullptr;
}

// It gives up at the first surprise, and leaves that in the inbox or the socket.
void ServiceClient::read_own_answer(const Job* job) noexcept {
  pollfd event{socket_.get(), POLLIN, 0};
  try {
    if (poll(&event, 1, kPromptMilliseconds) != 1) return;
    inbox_.receive(socket_.get(), kMaxPayloadBytes);
  } catch (const std::bad_alloc&) {
    return;
  }
  const std::optional<Response> response = inbox_.peek<Response>();
  if (response && inbox_.size() >= response->frame_bytes() && deliver(*response, job))
    inbox_.consume(response->frame_bytes());
}

// The response is whole, at the start of the inbox. False if it answers no job, or not `only`.
bool ServiceClient::deliver(const Response& response, const Job* only) {
  const Bytes payload = inbox_.bytes().subspan(sizeof(Response), response.payload_bytes);
  std::unique_lock lock(mutex_);
  const auto entry = pending_.find(response.id);
  if (entry == pending_.end() || (only != nullptr && entry->second != only)) return false;
  Job& job = *entry->second;
  const bool ok = response.status == Status::ok;
  if (response.kind != static_cast<Kind>(job.operation) ||
      response.status > Status::out_of_memory ||
      (response.status == Status::bad_signature && job.operation != Operation::verify) ||
      payload.size() != (ok ? job.output().size() : 0)) {
    return false;
  }
  pending_.erase(entry);
  lock.unlock();
  std::ranges::copy(payload, job.output().begin());
  job.finish(response.status, ok ? nullptr : "reported by the service");
  return true;
}

void ServiceClient::disconnect(const char* reason) noexcept {
  JobList failed;
  std::unique_lock reading(reading_);
  std::unique_lock lock(mutex_);
  // A service that left while nothing was asked of it may well be back by the next job.
  down_ = !greeted_ || !pending_.empty();
  if (down_) retry_at_ = Clock::now() + kRetryInterval;
  for (const auto& [id, job] : pending_) failed.push(*job);
  pending_.clear();
  outbox_.consume(outbox_.size());
  // A forked child may hold a copy of the descriptor, which would keep the connection open.
  if (socket_) shutdown(socket_.get(), SHUT_RDWR);
  watch_.reset();
  socket_ = Descriptor();
  inbox_.consume(inbox_.size());
  wanted_ = greeted_ = false;
  lock.unlock();
  reading.unlock();
  failed.fail_all(Status::unavailable, reason);
}

std::string query_service_status(const std::string& path, TrustedUsers trusted_users) {
  const auto failure = [&](const char* problem) {
    return Error(Reason::backend_unavailable, path + ": " + problem);
  };
  Descriptor socket;
  if (const char* problem = greet(path, trusted_users, 0, socket)) throw failure(problem);
  StreamBuffer buffer;
  buffer.append(bytes_of(Request{0, Kind::status, 0, 0, 0, {}}));
  if (buffer.send(socket.get()) != sizeof(Request)) throw failure(kRejected);
  const auto read_until = [&](size_t size) {
    while (buffer.size() < size) {
      pollfd event{socket.get(), POLLIN, 0};
      if (poll(&event, 1, 8 * kPollMilliseconds) == 0) throw failure(kSilent);
      if (!buffer.receive(socket.get(), kMaxPayloadBytes)) throw failure(kRejected);
    }
  };
  read_until(sizeof(Hello) + sizeof(Response));
  if (!is_ours(*buffer.peek<Hello>())) throw failure(kNonsense);
  buffer.consume(sizeof(Hello));
  const Response response = *buffer.peek<Response>();
  if (response.kind != Kind::status || response.payload_bytes > kMaxPayloadBytes)
    throw failure(kNonsense);
  buffer.consume(sizeof(Response));
  read_until(response.payload_bytes);
  return {reinterpret_cast<const char*>(buffer.bytes().data()), response.payload_bytes};
}

}  // namespace hashgrove
