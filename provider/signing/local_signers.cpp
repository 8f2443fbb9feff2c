#include <algorithm>

#include "provider/signing/message_name.h"
#include "provider/signing/runtime.h"
#include "provider/signing/signers.h"

namespace hashgrove {

bool KeyFileSigner::start(const Order& order) const {
  order.workspace.preparer().sign(
      order.task, key().algorithm().params(), key().private_key().data(),
      order.request.randomness(key(), order.workspace), order.message, order.signature.data());
  return true;
}

StoredSigner::StoredSigner(KeyCache& keys, const HeldKeyPointer& key, const User* client)
    : Signer(Key::of_reference({key, &key->reference()})),
      keys_(keys),
      held_(*key),
      client_(client) {}

HeldKeyPointer StoredSigner::find(KeyCache& keys, const KeyId& id, const User* client) {
  HeldKeyPointer key = keys.find(id);
  if (client != nullptr ? key->allows(*client) : !key->denies_this_process()) return key;
  throw Error(Reason::not_allowed,
              "the key " + short_id(id) + " does not allow user " +
                  (client != nullptr ? client->number() : std::to_string(geteuid())) +
                  "; see `hashgrove key allow`");
}

bool StoredSigner::start(const Order& order) const {
  order.workspace.preparer().sign(order.task, key().algorithm().params(), record().secret.data(),
                                  order.request.randomness(key(), order.workspace), order.message,
                                  order.signature.data());
  return true;
}

// All that can refuse comes before the index, which is on disk before the work starts and is spent
// even if the work fails.
bool TallSigner::start(const Order& order) const {
  Runtime& runtime = order.workspace.runtime();
  check_tall_signing(runtime.settings());
  const KeyReference& reference = record().reference;
  const uint8_t* entropy = order.request.randomness(key(), order.workspace);
  const StoredNodes nodes{store().read_nodes(reference.id()),
                          [&](Bytes all) { store().replace_nodes(reference.id(), all); }};
  // Apart from the caller's, which may overlap the message, until it may leave.
  std::vector<uint8_t> signature(order.signature.size());
  std::string name;
  Message message = Message::raw({});
  const Message::Reader read = [&](const Message::Sink& sink) { order.message.feed(sink); };
  message.read_from(
      order.message.may_change() ? Message::Source::changeable : Message::Source::stable,
      [&](const Message::Sink& sink) {
        if (!name.empty()) return read(sink);
        name = MessageName::of_reading(runtime.primitives(), record().stateful(), read, sink);
      });
  const TallProgress& progress = order.workspace.progress();
  const KeyStorePointer patient = store().while_wanted([&] { return !progress || progress(0); });
  const uint64_t index = patient->take_index(record());
  sign_tall(runtime,
            {*reference.tall_set(), file_ ? file_->tall_secret()->seed : record().secret,
             reference.public_key()},
            nodes, message,
            {record().stateful() ? index : 0, entropy, progress, order.task.checked}, signature);
  find_again();
  patient->log_signature(record(), index, name,
                         client() != nullptr ? *client() : User::with_id(geteuid()));
  std::ranges::copy(signature, order.signature.begin());
  return false;
}

}  // namespace hashgrove
