#include "provider/base/events.h"
#include "provider/signing/runtime.h"
#include "provider/signing/signers.h"
#include "provider/wire/conversation.h"
#include "provider/wire/refusal.h"

namespace hashgrove {
namespace {

struct TooLong : std::exception {};

// Empty if M' is longer.
std::optional<std::vector<uint8_t>> copy_if_short(const Message& message, size_t most) {
  try {
    std::vector<uint8_t> encoded;
    message.feed([&](Bytes bytes) {
      if (bytes.size() > most - encoded.size()) throw TooLong();
      encoded.insert(encoded.end(), bytes.begin(), bytes.end());
    });
    return encoded;
  } catch (const TooLong&) {
    return std::nullopt;
  }
}

// The holder must protect the key as well as this process's settings would.
uint8_t flags_for(const Request& request, const Settings& settings) {
  if (!request.entropy.empty())
    throw Error(Reason::invalid_parameter, "the service takes no test-entropy for a held key");
  return (request.deterministic ? protocol::kDeterministic : 0) |
         (request.checked || settings.fault_check ? protocol::kNeedsFaultCheck : 0) |
         (settings.masking ? protocol::kNeedsMasking : 0);
}

void take_answer(Runtime& runtime, const Key& key, const Signing& item, Status status,
                 Bytes payload) {
  if (status != Status::ok) throw protocol::decode_refusal(status, payload);
  if (payload.size() != key.signature_bytes())
    throw Error(Reason::backend_unavailable, protocol::kNonsense.text);
  item.fill(payload);
  Counters& counters = runtime.engine().counters();
  counters.count_started(Operation::sign, 1);
  counters.count_completed(Place::service, Operation::sign);
  report_signer(kPlaceNames[static_cast<size_t>(Place::service)]);
}

}  // namespace

bool RemoteSigner::start(const Order& order) const {
  const uint8_t flags = flags_for(order.request, order.workspace.runtime().settings());
  std::optional<std::vector<uint8_t>> encoded;
  if (!key().algorithm().tall()) encoded = copy_if_short(order.message, protocol::kMaxPayloadBytes);
  if (!encoded) {
    sign_alone(order);
    return false;
  }
  order.task.params = &key().algorithm().params();
  order.task.operation = Operation::sign;
  order.task.body = order.signature.data() + order.task.params->n;
  order.task.held = std::make_shared<HeldMessage>(
      HeldMessage{key().reference()->id(), flags, std::move(*encoded)});
  return true;
}

void RemoteSigner::sign_together(Workspace& workspace, const Signings& signings) const {
  static_assert(Signings::kMost <= protocol::kMaxStreams);
  Runtime& runtime = workspace.runtime();
  const std::span items = signings.items;
  encode(runtime, items);
  std::vector<Stream> streams;
  std::vector<size_t> places;
  size_t room = protocol::kMaxListBytes;
  for (Signing& item : items) {
    item.attempt([&] {
      Stream stream{[&item](const Message::Sink& sink) { item.message->feed(sink); }};
      if (items.size() > 1)
        stream.copy = copy_if_short(*item.message, std::min(room, protocol::kMaxPayloadBytes));
      if (stream.copy) room -= stream.copy->size();
      places.push_back(&item - items.data());
      streams.push_back(std::move(stream));
    });
  }
  size_t ended = 0;
  const auto end_before = [&](size_t end) {
    signings.on_end(items.first(end).subspan(std::exchange(ended, end)));
  };
  const auto on_answer = [&](size_t number, Status status, Bytes payload) {
    Signing& item = items[places[number]];
    item.failure = streams[number].failure;
    item.attempt([&] { take_answer(runtime, key(), item, status, payload); });
    end_before(places[number] + 1);
  };
  // The service does not say how far it is with one message.
  const auto still_wanted = [&] {
    const TallProgress& progress = workspace.progress();
    return !progress || progress(static_cast<double>(ended) / static_cast<double>(items.size()));
  };
  const bool is_whole = signings.all_or_none && streams.size() > 1;
  sign_streamed(
      runtime.engine().service(), key().reference()->id(),
      flags_for(items[0].request, runtime.settings()) | (is_whole ? protocol::kAllOrNone : 0),
      streams, on_answer, still_wanted);
  end_before(items.size());
}

}  // namespace hashgrove
