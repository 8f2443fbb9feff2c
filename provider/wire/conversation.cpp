#include "provider/wire/conversation.h"

#include <poll.h>

#include "provider/base/error.h"
#include "provider/wire/stream_buffer.h"

namespace hashgrove {
namespace {

using namespace std::chrono_literals;
using namespace protocol;

constexpr auto kQuestionPeriod = 100ms;
constexpr auto kStatusPatience = 2s;
// The service may be waiting for a disk, or for another signer's lock on a stateful key.
constexpr auto kSigningPatience = 60s;

class Failure : public Error {
 public:
  Failure(const std::string& name, const Problem& cause)
      : Error(Reason::backend_unavailable, name + ": " + cause.text), problem(&cause) {}

  const Problem* problem;
};

class Conversation {
 public:
  Conversation(const std::string& name, TrustedUsers trusted, uint32_t version) : name_(name) {
    const Problem* problem = greet(name, trusted, {.version = version}, socket_);
    if (Hello answer; problem == nullptr) {
      while (!inbox_.peek(answer)) receive_more();
      inbox_.consume(sizeof answer);
      problem = check_answer(answer, version);
    }
    if (problem != nullptr) throw Failure(name_, *problem);
    greeted_ = true;
  }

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
      if (response.payload_bytes > kMaxPayloadBytes) throw Failure(name_, kNonsense);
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
      throw Failure(name_, greeted_ ? kClosed : kNoHello);
  }

  void await(short events) {
    for (const Clock::time_point deadline = Clock::now() + patience_;;) {
      const Clock::time_point now = Clock::now();
      if (now >= deadline) throw Failure(name_, kSilent);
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
  bool greeted_ = false;
};

void send_pieces(Conversation& service, const EncodedMessage& message) {
  const auto send_piece = [&](Bytes bytes) {
    service.send(wire_bytes(Piece{{0, Kind::piece}, static_cast<uint32_t>(bytes.size())}), bytes);
  };
  message([&](Bytes bytes) {
    for (size_t size = 0; !bytes.empty(); bytes = bytes.subspan(size)) {
      size = std::min(bytes.size(), kMaxPayloadBytes);
      send_piece(bytes.first(size));
    }
  });
  send_piece({});
}

Error refusal(Status status, Bytes cause) {
  if (cause.empty() || cause[0] == 0 || cause[0] > kReasonCount) return Error(reason_for(status));
  return Error(static_cast<Reason>(cause[0]),
               "at the service: " + std::string(cause.begin() + 1, cause.end()));
}

}  // namespace

std::string query_service_status(const std::string& name, TrustedUsers trusted_users) {
  // Every release answers this in version 1, and the later ones say why they turn a user away.
  std::optional<Conversation> service;
  try {
    service.emplace(name, trusted_users, 1);
  } catch (const Failure& failure) {
    if (failure.problem != &kNoHello) throw;
    service.emplace(name, trusted_users, kVersion);
  }
  service->send(wire_bytes(Request{{0, Kind::status}, {}}));
  std::vector<uint8_t> payload;
  if (service->receive(payload).kind != Kind::status) throw Failure(name, kNonsense);
  return {payload.begin(), payload.end()};
}

std::vector<uint8_t> sign_streamed(const Settings& settings, const std::array<uint8_t, 32>& key,
                                   uint8_t flags, const EncodedMessage& message,
                                   const std::function<bool()>& still_wanted) {
  // The limit runs from the first failure, since a long message may take longer than it.
  for (std::optional<Clock::time_point> deadline;;) {
    try {
      Conversation service(settings.service, settings.service_users, kVersion);
      service.wait_for_longer(kSigningPatience, still_wanted);
      service.send(wire_bytes(HeldRequest{{0, Kind::sign_streamed, 0, 0, flags}, key, 0}));
      std::vector<uint8_t> payload;
      Response response{};
      while ((response = service.receive(payload)).kind == Kind::piece)
        send_pieces(service, message);
      if (response.kind != Kind::sign_streamed) throw Failure(settings.service, kNonsense);
      if (response.status != Status::ok) throw refusal(response.status, payload);
      return payload;
    } catch (const Failure& failure) {
      if (!deadline) deadline = Clock::now() + kRestartLimit;
      if (!failure.problem->passing || Clock::now() >= *deadline) throw;
    }
    if (still_wanted && !still_wanted()) throw Error(Reason::cancelled);
    std::this_thread::sleep_for(kReconnectInterval);
  }
}

}  // namespace hashgrove
