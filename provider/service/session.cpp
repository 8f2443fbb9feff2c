#include "provider/service/session.h"

#include <poll.h>

#include "provider/service/streamed_signing.h"
#include "provider/wire/greeting.h"

namespace hashgrove::service {
namespace {

using namespace std::chrono_literals;
using namespace protocol;

constexpr size_t kInboxBytes = sizeof(JobRequest) + kMaxPayloadBytes;
constexpr auto kStallLimit = 5s;
constexpr auto kHeartbeatInterval = 200ms;
// A back end that completes nothing for this long is hung, and clients are left to notice.
constexpr auto kHungAfter = 10s;

constexpr int kTickMilliseconds = 100;

}  // namespace

Session::Session(SharedState& shared, Descriptor socket, const User& user, int stop_descriptor)
    : shared_(shared),
      socket_(std::move(socket)),
      stop_descriptor_(stop_descriptor),
      client_{user, shared.admission.of(user) == KeyStore::Right::tls,
              shared.shares.of(user.name)} {
  ++client_.share.connections;
  ++shared_.metrics.clients;
}

// The client need not wait for the jobs to be wound up.
Session::~Session() {
  shutdown(socket_.get(), SHUT_RDWR);
  --client_.share.connections;
  --shared_.metrics.clients;
}

void Session::run() {
  while (true) {
    const bool writing = !outbox_.empty();
    const bool at_rest = greeted_ && !writing && inbox_.size() == 0 && jobs_.count() == 0;
    const auto wanted =
        static_cast<short>((jobs_.may_add() ? POLLIN : POLLRDHUP) | (writing ? POLLOUT : 0));
    pollfd events[] = {{socket_.get(), wanted, 0},
                       {stop_descriptor_, POLLIN, 0},
                       {jobs_.mailbox().descriptor(), POLLIN, 0}};
    const int timeout = !jobs_.mailbox().await() ? 0 : at_rest ? -1 : kTickMilliseconds;
    if (poll(events, std::size(events), timeout) < 0 && errno != EINTR) throw_system_error("poll");
    if (events[2].revents != 0) jobs_.mailbox().clear();
    if (events[1].revents != 0 || !advance(events[0].revents, Clock::now())) return;
  }
}

bool Session::advance(short events, Clock::time_point now) {
  if ((events & (POLLHUP | POLLRDHUP | POLLERR)) != 0) return false;
  if ((greeted_ && inbox_.size() == 0) || !jobs_.may_add()) input_settled_ = now;
  if ((events & POLLIN) != 0 && !inbox_.receive(socket_.get(), kInboxBytes)) return false;
  if (outbox_.empty()) output_settled_ = now;
  if (jobs_.count() == 0) last_sent_ = now;
  if (now - last_sent_ >= kHeartbeatInterval && outbox_.empty() &&
      now - shared_.last_progress.load() < kHungAfter) {
    outbox_.add(Response{0, Kind::heartbeat});
  }

  // Answering and sending make room for requests that were read earlier.
  for (bool again = true; again;) {
    const Reading reading = read_requests(now);
    const bool held_back = !jobs_.may_add();
    jobs_.start(inbox_.size() == 0 && outbox_.empty());
    jobs_.answer_ended();
    const std::optional<size_t> sent = outbox_.send(socket_.get());
    if (reading == Reading::nonsense) return drop();
    if (reading == Reading::last || !sent) return false;
    if (*sent != 0) output_settled_ = last_sent_ = now;
    again = jobs_.may_start() || (held_back && jobs_.may_add());
  }
  return now - std::min(input_settled_, output_settled_) < kStallLimit || drop();
}

Session::Reading Session::read_requests(Clock::time_point now) {
  Reading reading = Reading::whole;
  while (jobs_.may_add() &&
         (reading = greeted_ ? read_request() : read_hello()) == Reading::whole) {
    input_settled_ = now;
  }
  return reading;
}

// A client of another version learns ours before it is dropped.
Session::Reading Session::read_hello() {
  Hello hello;
  if (!inbox_.peek(hello)) return Reading::incomplete;
  if (hello.magic != kMagic) return Reading::nonsense;
  if (!answer_hello(socket_.get(), shared_.token.descriptor())) return Reading::last;
  if (hello.version != kVersion) return Reading::nonsense;
  shared_.metrics.client_fallbacks += hello.fallbacks;
  greeted_ = true;
  inbox_.consume(sizeof hello);
  return Reading::whole;
}

Session::Reading Session::read_request() {
  Header header{};
  if (!inbox_.peek(header)) return Reading::incomplete;
  if (!header.well_formed()) return Reading::nonsense;
  if (header.kind <= Kind::clear_cache) return read_keyed_request();
  if (header.kind == Kind::piece) return Reading::nonsense;
  if (header.kind == Kind::overloads) {
    shared_.metrics.handshakes_turned_away += header.id;
  } else if (header.kind == Kind::cancel) {
    jobs_.cancel(header.id);
  } else if (header.kind == Kind::health) {
    try {
      check_health(header.id != 0);
      outbox_.add(Response{header.id, header.kind});
    } catch (const Error& error) {
      outbox_.add_refusal(header, error);
    }
  } else {
    return read_held_request();
  }
  inbox_.consume(sizeof header);
  return Reading::whole;
}

// The kinds whose requests have room for a key.
Session::Reading Session::read_keyed_request() {
  Wiped<JobRequest> request{};
  if (!inbox_.peek<JobRequest>(request)) return Reading::incomplete;
  const Header& header = request.header;
  const size_t body_bytes = header.kind == Kind::verify ? kSets[header.set].body_bytes() : 0;
  if (inbox_.size() < sizeof(JobRequest) + body_bytes) return Reading::incomplete;
  if (header.kind == Kind::status) {
    outbox_.add(Response{header.id, Kind::status}, bytes_of(status()));
  } else if (user_.is_host()) {
    const Error error(Reason::not_allowed, "a relay socket serves only held keys");
    shared_.held_keys.record_refusal(user_, {}, error.reason());
    if (header.kind != Kind::clear_cache) outbox_.add_refusal(header, error);
  } else if (header.kind == Kind::clear_cache) {
    shared_.engine.report_fault();
  } else {
    jobs_.add(request, inbox_.bytes().subspan(sizeof(JobRequest), body_bytes));
  }
  inbox_.consume(sizeof(JobRequest) + body_bytes);
  return Reading::whole;
}

Session::Reading Session::read_held_request() {
  HeldRequest request{};
  if (!inbox_.peek(request)) return Reading::incomplete;
  if (request.header.kind == Kind::list_keys || request.header.kind == Kind::check_key) {
    if (request.message_bytes != 0 && request.message_bytes != sizeof(uid_t))
      return Reading::nonsense;
    if (inbox_.size() < sizeof request + request.message_bytes) return Reading::incomplete;
    answer_question(request, inbox_.bytes().subspan(sizeof request, request.message_bytes));
    inbox_.consume(sizeof request + request.message_bytes);
    return Reading::whole;
  }
  if (request.header.kind == Kind::sign_streamed) {
    if (jobs_.count() != 0 || request.message_bytes > kMaxStreams) return Reading::nonsense;
    inbox_.consume(sizeof request);
    StreamedSigning signing(shared_, client_,
                            {socket_.get(), stop_descriptor_, inbox_, outbox_, memory_}, request);
    return signing.run() ? Reading::last : Reading::nonsense;
  }
  if (request.message_bytes > kMaxPayloadBytes) {
    const Error error(Reason::message_too_long, "one of more than 64 KiB must be streamed");
    shared_.held_keys.record_refusal(user_, {request.key}, error.reason());
    outbox_.add_refusal(request.header, error);
    return Reading::nonsense;
  }
  if (inbox_.size() < sizeof request + request.message_bytes) return Reading::incomplete;
  jobs_.add(request, inbox_.bytes().subspan(sizeof request, request.message_bytes));
  inbox_.consume(sizeof request + request.message_bytes);
  return Reading::whole;
}

// A host learns nothing of the other hosts.
std::string Session::status() const {
  return user_.is_host() ? R"({"version":")" HASHGROVE_VERSION R"("})"
                         : shared_.metrics.to_json(shared_.runtime);
}

void Session::check_health(bool in_touch) {
  const std::chrono::milliseconds limit(shared_.runtime.settings().max_wait_ms);
  if (shared_.running_jobs != 0 && Clock::now() - shared_.last_progress.load() > limit)
    throw Error(Reason::backend_unavailable, "no signature has ended within max_wait_ms");
  shared_.held_keys.check_log_works(user_);
  if (!in_touch) return;
  if (const std::string problem = shared_.runtime.keyring().keys().store().why_out_of_touch();
      !problem.empty())
    throw Error(Reason::bad_key_store, problem);
}

void Session::answer_question(const HeldRequest& request, Bytes payload) {
  try {
    std::string answer;
    if (request.header.kind == Kind::list_keys) {
      answer = shared_.held_keys.list(user_, request.key);
    } else {
      check_key(request.key, payload);
    }
    outbox_.add(Response{request.header.id, request.header.kind}, bytes_of(answer));
  } catch (const Error& error) {
    outbox_.add_refusal(request.header, error);
  }
}

void Session::check_key(const KeyId& key, Bytes payload) {
  User user = user_;
  if (!payload.empty()) {
    uid_t number = 0;
    std::memcpy(&number, payload.data(), sizeof number);
    if (number != user_.id && user_.id != 0U)
      throw Error(Reason::not_allowed, "only root may ask about another user");
    user = User::with_id(number);
  }
  shared_.runtime.keyring().signer_for(user, key);
  if (shared_.admission.of(user) == KeyStore::Right::none) {
    throw Error(Reason::not_allowed,
                "the key " + short_id(key) + " allows " + user.name +
                    ", and the service does not; add that user to its --allow-tls or --allow");
  }
}

bool Session::drop() {
  ++shared_.metrics.clients_dropped;
  return false;
}

}  // namespace hashgrove::service
