// The one door to held keys. With `service` set the service signs for a reference; otherwise this
// process opens the store itself. Whoever holds the key computes R and the digest, and takes M'
// only in the form of the key's algorithm. Any thread may call, and failures throw Error.
#pragma once

#include "provider/engine/task.h"
#include "provider/signing/tall_keys.h"
#include "provider/store/key_cache.h"

namespace hashgrove {

struct HeldSigning {
  // Message::pure() or, for a pre-hash key, prehashed(); raw() for XMSS and HSS. An M' that is
  // given raw is checked to be of that form. A reader of bytes that are not the caller's own must
  // be Source::changeable.
  const Message& message;
  // n bytes, or null to sign deterministically. The service draws its own, and XMSS and HSS use
  // none.
  const uint8_t* entropy;
  std::span<uint8_t> signature;      // of KeyReference::signature_bytes()
  TallProgress progress = {};        // for tall keys
  std::optional<uid_t> client = {};  // the service's
};

// What a prepared task needs until it has ended.
class Holder;
class HeldTicket {
 public:
  HeldTicket() = default;

  // If not, the signature is made already.
  bool needs_task() const { return needs_task_; }
  // Once, on any thread, when the task has ended. It counts the signature, or throws if the key has
  // been denied or deleted since.
  void task_ended(const Task& task) const;

 private:
  friend class Holder;
  Holder* holder_ = nullptr;
  HeldKeyPointer key_;
  std::optional<uid_t> client_;
  bool needs_task_ = false;
};

struct NewKey {
  KeyKind kind;
  Bytes seed = {};  // empty for a fresh one
  std::vector<uid_t> allowed = {};
  TallProgress progress = {};
};

class Holder {
 public:
  // Touches no file and starts nothing. The runtime's settings must be set.
  explicit Holder(Runtime& runtime);

  // Prepares `task` as JobPreparer::sign() does, for the caller to give to the engine. The message
  // is not needed afterwards. Where no task can do the work (a tall key, or a long message for the
  // service) this blocks until the signature is made.
  HeldTicket prepare(Task& task, JobPreparer& preparer, const KeyReference& key,
                     const HeldSigning& signing);
  // All of it, on this thread.
  void sign(const KeyReference& key, const HeldSigning& signing);

  // For a reference that is being loaded: root's process may give up the right to read the store
  // before it signs. It does nothing if `service` is set, and reports no failure.
  void preload(const KeyReference& key) noexcept;

  // These put a key in this process's store, whatever `service` says.
  KeyReference make(const NewKey& key);
  KeyReference import(Algorithm algorithm, Bytes private_key, const std::vector<uid_t>& allowed);

  // A FIPS 205 private key, from its 3n bytes of seed. It is not stored.
  SecureBytes fips_private_key(const Params& params, Bytes seed);

  // The local side, for the service. Finding throws unknown_key, not_allowed or bad_key_store.
  HeldKeyPointer find_for(std::optional<uid_t> client, const KeyId& id);
  HeldTicket prepare_here(Task& task, JobPreparer& preparer, HeldKeyPointer key,
                          const HeldSigning& signing);
  void sign_here(HeldKeyPointer key, const HeldSigning& signing);
  KeyCache& keys() { return keys_; }

 private:
  void finish(Task& task, const HeldTicket& ticket, const HeldSigning& signing);
  void sign_with_tall_key(const KeyRecord& key, const Message& message, const HeldSigning& signing);

  KeyReference keep(const KeyReference& reference, SecureBytes secret,
                    const std::vector<uid_t>& allowed, Bytes nodes);

  Runtime& runtime_;
  KeyCache keys_;
};

}  // namespace hashgrove
