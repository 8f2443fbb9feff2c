// The one place that asks a key's kind in order to sign, verify or make it. Any thread may call,
// and failures throw Error.
#pragma once

#include "provider/signing/signer.h"
#include "provider/store/key_cache.h"

namespace hashgrove {

// Completes a task, and throws if it fails. If it is empty, the engine does that on this thread.
using TaskRunner = std::function<void(Task&)>;

struct NewKey {
  KeyKind kind;
  bool held = false;  // a tall key always is
  Bytes seed = {};    // empty for a fresh one
  std::vector<uid_t> allowed = {};
  TallProgress progress = {};
  TaskRunner run = {};
};

class Keyring {
 public:
  // Touches no file and starts nothing. The runtime's settings must be set.
  explicit Keyring(Runtime& runtime);

  // For one signature. With `service` set the service signs for a reference, and otherwise this
  // process opens the store itself.
  SignerPointer signer(const Key& key);
  // The same for a client of the service.
  SignerPointer signer_for(uid_t client, const KeyId& id);

  // If it returns true, the caller gives `task` to the engine. Either way the task's status is then
  // the verdict, and its reason may say why a signature is bad.
  static bool begin_verifying(Workspace& workspace, const Key& key, const Request& request,
                              Bytes signature, Task& task);

  // A held key goes into this process's store, whatever `service` says.
  Key make(const NewKey& key);
  Key import(const Key& key, const std::vector<uid_t>& allowed);
  // Throws unless the seeds give the root, or this process's store has the held key.
  void check_pair(const Key& key, const TaskRunner& run = {});

  // For a key that is being loaded: root's process may give up the right to read the store before
  // it signs. It reports no failure.
  void preload(const Key& key) noexcept;

  KeyCache& keys() { return keys_; }

 private:
  bool is_remote() const;
  SignerPointer stored_signer(const KeyId& id, std::optional<uid_t> client);
  Key from_seed(Algorithm algorithm, Bytes seed, const TaskRunner& run);
  Key keep(const KeyReference& reference, Bytes secret, const std::vector<uid_t>& allowed,
           Bytes nodes = {});

  Runtime& runtime_;
  KeyCache keys_;
};

}  // namespace hashgrove
