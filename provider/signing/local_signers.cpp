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

}  // namespace hashgrove
