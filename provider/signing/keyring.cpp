#include "provider/signing/keyring.h"

#include <nlohmann/json.hpp>

#include "cpu/tall/plain_tree.h"
#include "provider/keys/public_forms.h"
#include "provider/signing/runtime.h"
#include "provider/signing/served_keys.h"
#include "provider/signing/signers.h"
#include "provider/wire/conversation.h"

namespace hashgrove {

Keyring::Keyring(Runtime& runtime, OSSL_LIB_CTX* library)
    : runtime_(runtime), keys_(open_key_store(runtime.settings(), library)) {}

bool Keyring::is_remote() const { return !runtime_.settings().service.empty(); }

SignerPointer Keyring::signer(const Key& key) {
  key.check_can_sign();
  if (key.has_secret()) return std::make_shared<KeyFileSigner>(key);
  if (key.tall_secret() != nullptr) return signer_of_tall_file(key);
  if (is_remote()) return std::make_shared<RemoteSigner>(key);
  return stored_signer(key.reference()->id(), nullptr);
}

SignerPointer Keyring::signer_for(const User& client, const KeyId& id) {
  return stored_signer(id, &client);
}

SignerPointer Keyring::stored_signer(const KeyId& id, const User* client) {
  const HeldKeyPointer key = StoredSigner::find(keys_, id, client);
  if (!key->record().has_secret()) {
    throw Error(Reason::unknown_key, "the store only counts for the key " + short_id(id) +
                                         ", whose secret is in its encrypted file");
  }
  if (key->reference().tall_set()) return std::make_shared<TallSigner>(keys_, key, client);
  return std::make_shared<StoredSigner>(keys_, key, client);
}

SignerPointer Keyring::signer_of_tall_file(const Key& key) {
  if (NewSecret* fresh = key.new_secret()) fresh->settle(NewSecret::Home::undecided);
  const TallSecret& secret = *key.tall_secret();
  const KeyId& id = secret.reference.id();
  try {
    return std::make_shared<TallSigner>(keys_, StoredSigner::find(keys_, id, nullptr), nullptr,
                                        key);
  } catch (const Error& error) {
    if (error.reason() != Reason::unknown_key) throw;
    throw Error(Reason::key_not_adopted, keys_.store().location() + " has no count for the key " +
                                             short_id(id) + "; give its file to `hashgrove key " +
                                             (secret.range ? "import`" : "adopt`"));
  }
}

bool Keyring::begin_verifying(Workspace& workspace, const Key& key, const Request& request,
                              Bytes signature, Task& task) {
  Runtime& runtime = workspace.runtime();
  const Algorithm algorithm = key.algorithm();
  const Message message = request.encode(key, Operation::verify, runtime);
  if (algorithm.tall()) {
    const std::vector<uint8_t> whole =
        request.bare_lms ? hss_signature(signature) : std::vector<uint8_t>();
    if (request.bare_lms) signature = whole;
    task.reason = tall_signature_problem(runtime, algorithm.tall_set(key.public_key()),
                                         key.public_key(), message, signature);
  } else if (signature.size() != key.signature_bytes()) {
    task.reason = tall::kWrongLength;
  } else {
    workspace.preparer().verify(task, algorithm.params(), key.public_key().data(), message,
                                signature.data());
    return true;
  }
  task.status = task.reason == nullptr ? Status::ok : Status::bad_signature;
  return false;
}

// Without a service, root's workers keep what root has loaded.
void Keyring::check_user(const Key& key, uid_t user) {
  if (key.reference() == nullptr) return;
  const Settings& settings = runtime_.settings();
  if (is_remote())
    return check_at_service({settings.service, settings.service_users}, key.reference()->id(),
                            user);
  signer(key);
  const User named = User::with_id(user);
  const HeldKeyPointer held = keys_.find(key.reference()->id());
  if (held->record().denied.contains(named.name)) signer_for(named, key.reference()->id());
}

std::optional<uint64_t> Keyring::signatures_left(const Key& key) {
  if (!key.algorithm().tall()) return std::nullopt;
  if (NewSecret* fresh = key.new_secret()) fresh->settle(NewSecret::Home::undecided);
  const KeyId id = KeyReference(key.algorithm(), key.public_key()).id();
  if (is_remote() && key.tall_secret() == nullptr) {
    const nlohmann::ordered_json left = served_key(runtime_.settings(), id)["left"];
    if (!left.is_number())
      throw Error(Reason::bad_key_store, "at the service, the key's count is damaged");
    return left.get<uint64_t>();
  }
  const ListedKey listed = keys_.store().describe(id);
  if (!listed.ranges)
    throw Error(listed.deleted ? Reason::unknown_key : Reason::bad_key_store, listed.problem);
  return listed.ranges->left();
}

void Keyring::preload(const Key& key) noexcept {
  if (key.reference() == nullptr || is_remote() || key.algorithm().tall() || geteuid() != 0) return;
  try {
    keys_.find(key.reference()->id());
  } catch (const std::exception&) {
    return;  // signing reports it
  }
}

}  // namespace hashgrove
