#include "provider/signing/remote_key.h"

#include "provider/base/events.h"
#include "provider/signing/runtime.h"
#include "provider/wire/conversation.h"

namespace hashgrove {
namespace {

using namespace protocol;

// The holder must protect the key as well as this process's settings would.
uint8_t flags_for(const Settings& settings, bool deterministic) {
  return (deterministic ? kDeterministic : 0) | (settings.fault_check ? kNeedsFaultCheck : 0) |
         (settings.masking ? kNeedsMasking : 0);
}

struct TooLong : std::exception {};

}  // namespace

bool prepare_remote(const Settings& settings, const KeyId& key, const Params& params,
                    const Message& message, bool deterministic, Task& task, uint8_t* signature) {
  auto held = std::make_shared<HeldMessage>(HeldMessage{key, flags_for(settings, deterministic)});
  try {
    message.feed([&encoded = held->encoded](Bytes bytes) {
      if (bytes.size() > kMaxPayloadBytes - encoded.size()) throw TooLong();
      encoded.insert(encoded.end(), bytes.begin(), bytes.end());
    });
  } catch (const TooLong&) {
    return false;
  }
  task.params = &params;
  task.operation = Operation::sign;
  task.body = signature + params.n;
  task.held = std::move(held);
  return true;
}

void sign_remote(Runtime& runtime, const KeyId& key, const Message& message, bool deterministic,
                 std::span<uint8_t> signature, const TallProgress& progress) {
  Counters& counters = runtime.engine().counters();
  const std::vector<uint8_t> answer = sign_streamed(
      runtime.engine().service(), key, flags_for(runtime.settings(), deterministic),
      [&](const Message::Sink& sink) { message.feed(sink); },
      [&] { return !progress || progress(0); });
  if (answer.size() != signature.size()) throw Error(Reason::backend_unavailable, kNonsense.text);
  std::ranges::copy(answer, signature.begin());
  counters.count_started(Operation::sign, 1);
  counters.count_completed(Place::service, Operation::sign);
  report_signer(kPlaceNames[static_cast<size_t>(Place::service)]);
}

}  // namespace hashgrove
