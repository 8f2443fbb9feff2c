// The one place that asks a key's kind in order to sign, verify or make it. Any thread may call,
// and failures throw Error.
#pragma once

#include "provider/keys/foreign_key.h"
#include "provider/signing/signer.h"
#include "provider/store/key_cache.h"

namespace hashgrove {

// Completes a task, and throws if it fails. If it is empty, the engine does that on this thread.
using TaskRunner = std::function<void(Task&)>;

// How the store is to keep a key.
struct Custody {
  std::string label = {};
  std::vector<User> allowed = {};
  std::vector<User> allowed_for_tls = {};
  StillWanted wanted = {};  // asked only within the call that is given it
};

struct NewKey {
  KeyKind kind;
  bool held = false;  // if not, a tall key's first file decides: see NewSecret
  Bytes seed = {};    // empty for a fresh one
  Custody custody = {};
  TallProgress progress = {};
  TaskRunner run = {};
};

class Keyring {
 public:
  // Touches no file and starts nothing. The runtime's settings must be set.
  Keyring(Runtime& runtime, OSSL_LIB_CTX* library);

  // For one signature. With `service` set the service signs for a reference, and otherwise this
  // process opens the store itself.
  SignerPointer signer(const Key& key);
  // The same for a client of the service, who must outlive it.
  SignerPointer signer_for(const User& client, const KeyId& id);

  // If it returns true, the caller gives `task` to the engine. Either way the task's status is then
  // the verdict, and its reason may say why a signature is bad.
  static bool begin_verifying(Workspace& workspace, const Key& key, const Request& request,
                              Bytes signature, Task& task);

  // A held key goes into this process's store, and none is made where the service would not look.
  Key make(const NewKey& key);
  Key import(const Key& key, const Custody& custody, const TallProgress& progress = {});
  // It goes on from the file's index. Its public key must be the one that it has, if it has one.
  Key import(const ForeignKey& key, const Custody& custody, const TallProgress& progress = {});
  // Has the store count for a tall key's file, if it does not yet, and gives it no secret.
  void count_for(const Key& key);
  // The key with its secret, and with the indices that this store has now given up.
  Key export_key(const KeyId& id, std::optional<uint64_t> take);
  // Throws unless the seeds give the root, or this process's store has the held key.
  void check_pair(const Key& key, const TaskRunner& run = {});
  // Throws why the key's holder would refuse this user even a handshake. Only root may ask about
  // others. Nothing is signed.
  void check_user(const Key& key, uid_t user);
  // Empty for a key without a limit.
  std::optional<uint64_t> signatures_left(const Key& key);

  // For a key that is being loaded: root's process may give up the right to read the store before
  // it signs. It reports no failure.
  void preload(const Key& key) noexcept;

  KeyCache& keys() { return keys_; }

 private:
  bool is_remote() const;
  SignerPointer stored_signer(const KeyId& id, const User* client);
  SignerPointer signer_of_tall_file(const Key& key);
  Key from_seed(Algorithm algorithm, Bytes seed, const TaskRunner& run);
  std::vector<uint8_t> rebuild_nodes(const TallSecret& secret, const TallProgress& progress);

  Runtime& runtime_;
  KeyCache keys_;
};

}  // namespace hashgrove
