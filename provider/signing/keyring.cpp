#include "provider/signing/keyring.h"

#include <algorithm>
#include <ctime>

#include "cpu/tall/plain_tree.h"
#include "provider/signing/runtime.h"
#include "provider/signing/signers.h"

namespace hashgrove {

Keyring::Keyring(Runtime& runtime) : runtime_(runtime), keys_(KeyStore(runtime.settings())) {}

bool Keyring::is_remote() const { return !runtime_.settings().service.empty(); }

SignerPointer Keyring::signer(const Key& key) {
  key.check_can_sign();
  if (key.has_secret()) return std::make_shared<KeyFileSigner>(key);
  if (is_remote()) return std::make_shared<RemoteSigner>(key);
  return stored_signer(key.reference()->id(), std::nullopt);
}

SignerPointer Keyring::signer_for(uid_t client, const KeyId& id) {
  return stored_signer(id, client);
}

SignerPointer Keyring::stored_signer(const KeyId& id, std::optional<uid_t> client) {
  const HeldKeyPointer key = StoredSigner::find(keys_, id, client);
  if (key->reference().tall_set()) return std::make_shared<TallSigner>(keys_, key, client);
  return std::make_shared<StoredSigner>(keys_, key, client);
}

bool Keyring::begin_verifying(Workspace& workspace, const Key& key, const Request& request,
                              Bytes signature, Task& task) {
  Runtime& runtime = workspace.runtime();
  const Algorithm algorithm = key.algorithm();
  const Message message = request.encode(key, Operation::verify, runtime);
  if (algorithm.tall()) {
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

Key Keyring::make(const NewKey& key) {
  const KeyKind& kind = key.kind;
  if (!key.seed.empty() && key.seed.size() != kind.seed_bytes()) {
    throw Error(Reason::invalid_parameter, "the seed must have " +
                                               std::to_string(kind.seed_bytes()) + " bytes, not " +
                                               std::to_string(key.seed.size()));
  }
  SecureBytes seed(key.seed.begin(), key.seed.end());
  seed.resize(kind.seed_bytes());
  if (key.seed.empty()) runtime_.primitives().random(seed);
  if (kind.tall_set) {
    keys_.store().check_writable();
    const MadeTallKey made = generate_tall_key(runtime_, *kind.tall_set, seed, key.progress);
    return keep({kind.algorithm, made.public_key}, seed, key.allowed, made.nodes);
  }
  Key made = from_seed(kind.algorithm, seed, key.run);
  if (!key.held) return made;
  return keep({kind.algorithm, made.public_key()}, made.private_key(), key.allowed);
}

Key Keyring::import(const Key& key, const std::vector<uid_t>& allowed) {
  const Bytes secret = key.private_key();
  check_pair(key);
  return keep({key.algorithm(), key.public_key()}, secret, allowed);
}

void Keyring::check_pair(const Key& key, const TaskRunner& run) {
  if (const KeyReference* reference = key.reference()) {
    if (!is_remote()) keys_.find(reference->id());
  } else if (!std::ranges::equal(from_seed(key.algorithm(), key.private_key(), run).public_key(),
                                 key.public_key())) {
    throw Error(Reason::key_mismatch);
  }
}

void Keyring::preload(const Key& key) noexcept {
  if (key.reference() == nullptr || is_remote() || key.algorithm().tall() || geteuid() != 0) return;
  try {
    keys_.find(key.reference()->id());
  } catch (const std::exception&) {
    return;  // signing reports it
  }
}

// From the first 3n bytes.
Key Keyring::from_seed(Algorithm algorithm, Bytes seed, const TaskRunner& run) {
  const Params& params = algorithm.params();
  Task task;
  JobPreparer::keygen(task, params, seed.data());
  run ? run(task) : runtime_.engine().run(task);
  throw_if_failed(task);
  Wiped<std::array<uint8_t, 4 * kMaxN>> key{};
  std::copy_n(task.input.pk_root, params.n,
              std::copy_n(seed.data(), params.seed_bytes(), key.data()));
  return Key::of_private(algorithm, Bytes(key).first(params.private_key_bytes()));
}

Key Keyring::keep(const KeyReference& reference, Bytes secret, const std::vector<uid_t>& allowed,
                  Bytes nodes) {
  Key key = Key::of_reference(reference);
  keys_.store().add(
      {reference, SecureBytes(secret.begin(), secret.end()),
       static_cast<uint64_t>(std::time(nullptr)), std::set<uid_t>(allowed.begin(), allowed.end())},
      nodes);
  return key;
}

}  // namespace hashgrove
