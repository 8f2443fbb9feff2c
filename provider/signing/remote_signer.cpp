#include "provider/base/events.h"
#include "provider/signing/runtime.h"
#include "provider/signing/signers.h"
#include "provider/wire/conversation.h"

namespace hashgrove {
namespace {

struct TooLong : std::exception {};

// False if M' does not fit one request.
bool copy_if_short(const Message& message, std::vector<uint8_t>& encoded) {
  try {
    message.feed([&](Bytes bytes) {
      if (bytes.size() > protocol::kMaxPayloadBytes - encoded.size()) throw TooLong();
      encoded.insert(encoded.end(), bytes.begin(), bytes.end());
    });
    return true;
  } catch (const TooLong&) {
    return false;
  }
}

}  // namespace

bool RemoteSigner::start(const Order& order) const {
  if (!order.request.entropy.empty())
    throw Error(Reason::invalid_parameter, "the service takes no test-entropy for a held key");
  Runtime& runtime = order.workspace.runtime();
  // The holder must protect the key as well as this process's settings would.
  const uint8_t flags = (order.request.deterministic ? protocol::kDeterministic : 0) |
                        (order.task.checked ? protocol::kNeedsFaultCheck : 0) |
                        (runtime.settings().masking ? protocol::kNeedsMasking : 0);
  auto held = std::make_shared<HeldMessage>(HeldMessage{key().reference()->id(), flags});
  if (!key().algorithm().tall() && copy_if_short(order.message, held->encoded)) {
    order.task.params = &key().algorithm().params();
    order.task.operation = Operation::sign;
    order.task.body = order.signature.data() + order.task.params->n;
    order.task.held = std::move(held);
    return true;
  }

  // The service does not say how far it is.
  const TallProgress& progress = order.workspace.progress();
  const std::vector<uint8_t> answer = sign_streamed(
      runtime.engine().service(), held->key, flags,
      [&](const Message::Sink& sink) { order.message.feed(sink); },
      [&] { return !progress || progress(0); });
  if (answer.size() != order.signature.size())
    throw Error(Reason::backend_unavailable, protocol::kNonsense.text);
  std::ranges::copy(answer, order.signature.begin());
  Counters& counters = runtime.engine().counters();
  counters.count_started(Operation::sign, 1);
  counters.count_completed(Place::service, Operation::sign);
  report_signer(kPlaceNames[static_cast<size_t>(Place::service)]);
  return false;
}

}  // namespace hashgrove
