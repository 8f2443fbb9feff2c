#include <algorithm>

#include "provider/signing/runtime.h"
#include "provider/signing/signers.h"

namespace hashgrove {

bool KeyFileSigner::start(const Order& order) const {
  order.workspace.preparer().sign(
      order.task, key().algorithm().params(), key().private_key().data(),
      order.request.randomness(key(), order.workspace), order.message, order.signature.data());
  return true;
}

StoredSigner::StoredSigner(KeyCache& keys, const HeldKeyPointer& key, std::optional<uid_t> client)
    : Signer(Key::of_reference({key, &key->reference()})),
      keys_(keys),
      held_(*key),
      client_(client) {}

// Whoever can read the store needs no allowing.
HeldKeyPointer StoredSigner::find(KeyCache& keys, const KeyId& id, std::optional<uid_t> client) {
  HeldKeyPointer key = keys.find(id);
  const std::set<uid_t>& denied = key->record().denied;
  if (client ? key->allows(*client) : denied.empty() || !denied.contains(geteuid())) return key;
  throw Error(Reason::not_allowed, "the key " + short_id(id) + " does not allow user " +
                                       std::to_string(client.value_or(geteuid())) +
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
  const uint64_t count = store().take_index(record());
  sign_tall(
      runtime, {*reference.tall_set(), record().secret, reference.public_key()}, nodes,
      order.message,
      {record().stateful() ? count : 0, entropy, order.workspace.progress(), order.task.checked},
      signature);
  find_again();
  std::ranges::copy(signature, order.signature.begin());
  return false;
}

}  // namespace hashgrove
