#include "provider/wire/conversation.h"

#include <poll.h>

#include "provider/wire/refusal.h"
#include "provider/wire/stream_buffer.h"

namespace hashgrove {
namespace {

using namespace std::chrono_literals;
using namespace protocol;

constexpr auto kQuestionPeriod = 100ms;
constexpr auto kStatusPatience = 2s;
// Once an outage has outlasted a restart, each request only looks whether it is over.
constexpr auto kOutagePatience = 200ms;
// The service may be waiting for a disk, or for another signer's lock on a stateful key.
constexpr auto kSigningPatience = 60s;

class Conversation {
 public:
  explicit Conversation(const Endpoint& service) : name_(service.name) {
    if (service.outage.outlasts_a_restart(Clock::now())) patience_ = kOutagePatience;
    const Problem* problem = greeting_.send(service, {}, socket_);
    while (problem == nullptr && !greeting_.done()) {
      await(POLLIN);
      problem = greeting_.receive(socket_.get());
    }
    if (problem != nullptr) throw ServiceFailure(name_, *problem);
  }

  bool direct() const { return greeting_.direct(); }

  void wait_for_longer(std::chrono::milliseconds patience, std::function<bool()> still_wanted) {
    patience_ = patience;
    still_wanted_ = std::move(still_wanted);
  }

  // It goes out when much has gathered, or before the next response is awaited.
  void send(Bytes head, Bytes tail = {}) {
    outbox_.append(head, tail);
    if (outbox_.size() >= kMaxPayloadBytes) flush();
  }

  // The next one that is no heartbeat.
  Response receive(std::vector<uint8_t>& payload) {
    flush();
    Response response{0, Kind::heartbeat};
    while (response.kind == Kind::heartbeat) {
      while (!inbox_.peek(response)) receive_more();
      if (response.payload_bytes > kMaxPayloadBytes) throw ServiceFailure(name_, kNonsense);
      while (inbox_.size() < response.frame_bytes()) receive_more();
      const Bytes bytes = inbox_.bytes().subspan(sizeof response, response.payload_bytes);
      payload.assign(bytes.begin(), bytes.end());
      inbox_.consume(response.frame_bytes());
    }
    return response;
  }

 private:
  // A service that has hung up may have left its reason, so that shows only on receiving.
  void flush() {
    while (outbox_.size() != 0 && outbox_.send(socket_.get())) {
      if (outbox_.size() != 0) await(POLLOUT);
    }
    outbox_.clear();
  }

  void receive_more() {
    await(POLLIN);
    if (!inbox_.receive(socket_.get(), sizeof(Response) + kMaxPayloadBytes))
      throw ServiceFailure(name_, kClosed);
  }

  void await(short events) {
    for (const Clock::time_point deadline = Clock::now() + patience_;;) {
      const Clock::time_point now = Clock::now();
      if (now >= deadline) throw ServiceFailure(name_, kSilent);
      if (still_wanted_ && now >= next_question_) {
        if (!still_wanted_()) throw Error(Reason::cancelled);
        next_question_ = now + kQuestionPeriod;
      }
      pollfd event{socket_.get(), events, 0};
      if (event.fd < 0 || poll(&event, 1, kQuestionPeriod.count()) > 0) return;
    }
  }

  const std::string& name_;
  KeptDescriptor socket_;
  StreamBuffer inbox_{StreamBuffer::Content::responses};
  StreamBuffer outbox_{StreamBuffer::Content::requests};
  std::chrono::milliseconds patience_ = kStatusPatience;
  std::function<bool()> still_wanted_;
  Clock::time_point next_question_;
  Greeting greeting_;
};

void send_piece(Conversation& service, std::optional<Bytes> bytes) {
  const auto size = bytes ? static_cast<uint32_t>(bytes->size()) : Piece::kAbsent;
  service.send(wire_bytes(Piece{{0, Kind::piece}, size}), bytes.value_or(Bytes()));
}

void send_pieces(Conversation& service, Stream& stream) {
  bool is_sending = false;
  try {
    stream.feed([&](Bytes bytes) {
      is_sending = true;
      for (size_t size = 0; !bytes.empty(); bytes = bytes.subspan(size)) {
        size = std::min(bytes.size(), kMaxPayloadBytes);
        send_piece(service, bytes.first(size));
      }
      is_sending = false;
    });
  } catch (const std::exception&) {
    if (is_sending) throw;
    stream.failure = std::current_exception();
    return send_piece(service, std::nullopt);
  }
  send_piece(service, Bytes());
}

// For the streams from `next` on. A lone one needs no list.
void converse(Endpoint& service, Conversation& conversation, HeldRequest request,
              std::span<Stream> streams, size_t& next, const StreamAnswer& on_answer) {
  const size_t count = streams.size() - next;
  request.header.id = static_cast<uint32_t>(next);
  request.message_bytes = count == 1 ? 0 : static_cast<uint32_t>(count);
  conversation.send(wire_bytes(request));
  for (const Stream& stream : streams.last(request.message_bytes))
    send_piece(conversation, stream.copy);
  for (std::vector<uint8_t> payload; next < streams.size();) {
    const Response response = conversation.receive(payload);
    if (response.kind == Kind::piece && response.id < streams.size()) {
      send_pieces(conversation, streams[response.id]);
      continue;
    }
    const bool is_for_all = response.id == streams.size() && response.status != Status::ok;
    if (response.kind != Kind::sign_streamed || (response.id != next && !is_for_all))
      throw ServiceFailure(service.name, kNonsense);
    service.outage.end();
    if (is_for_all) throw decode_refusal(response.status, payload);
    on_answer(next++, response.status, payload);
  }
}

}  // namespace

ServiceStatus query_service_status(const Endpoint& service) {
  Conversation conversation(service);
  conversation.send(wire_bytes(JobRequest{{0, Kind::status}, {}}));
  std::vector<uint8_t> payload;
  if (conversation.receive(payload).kind != Kind::status)
    throw ServiceFailure(service.name, kNonsense);
  return {{payload.begin(), payload.end()}, conversation.direct()};
}

void check_at_service(const Endpoint& service, const std::array<uint8_t, 32>& key, uid_t user) {
  std::optional<Conversation> conversation;
  try {
    conversation.emplace(service);
  } catch (const ServiceFailure& failure) {
    if (failure.problem == &kRejected || failure.problem == &kForbidden)
      throw Error(Reason::not_allowed, failure.what());
    throw;
  }
  const Bytes other = conversation->direct() && user != geteuid() ? wire_bytes(user) : Bytes();
  conversation->send(
      wire_bytes(HeldRequest{{0, Kind::check_key}, key, static_cast<uint32_t>(other.size())}),
      other);
  std::vector<uint8_t> payload;
  const Response response = conversation->receive(payload);
  if (response.kind != Kind::check_key) throw ServiceFailure(service.name, kNonsense);
  if (response.status != Status::ok) throw decode_refusal(response.status, payload);
}

std::string query_service_keys(const Endpoint& service, const std::array<uint8_t, 32>& from) {
  Conversation conversation(service);
  conversation.wait_for_longer(kSigningPatience, {});
  conversation.send(wire_bytes(HeldRequest{{0, Kind::list_keys}, from, 0}));
  std::vector<uint8_t> payload;
  const Response response = conversation.receive(payload);
  if (response.kind != Kind::list_keys) throw ServiceFailure(service.name, kNonsense);
  if (response.status != Status::ok) throw decode_refusal(response.status, payload);
  return {payload.begin(), payload.end()};
}

void sign_streamed(Endpoint& service, const std::array<uint8_t, 32>& key, uint8_t flags,
                   std::span<Stream> streams, const StreamAnswer& on_answer,
                   const std::function<bool()>& still_wanted) {
  size_t next = 0;
  // A long message may take longer than an outage is remembered, so it has a limit of its own too.
  for (std::optional<Clock::time_point> deadline; next < streams.size();) {
    try {
      Conversation conversation(service);
      conversation.wait_for_longer(kSigningPatience, still_wanted);
      return converse(service, conversation, {{0, Kind::sign_streamed, 0, 0, flags}, key, 0},
                      streams, next, on_answer);
    } catch (const ServiceFailure& failure) {
      const Clock::time_point now = Clock::now();
      if (!deadline) deadline = now + kRestartLimit;
      if (!failure.problem->passing || !service.outage.note_failure(now) || now >= *deadline) throw;
    }
    if (still_wanted && !still_wanted()) throw Error(Reason::cancelled);
    std::this_thread::sleep_for(kReconnectInterval);
  }
}

}  // namespace hashgrove
