// A key that signs, wherever its secret is. Any thread may call, and failures throw Error and leave
// the signature zero.
#pragma once

#include "provider/engine/task.h"
#include "provider/signing/request.h"

namespace hashgrove {

class Signer {
 public:
  explicit Signer(Key key) : key_(std::move(key)) {}
  Signer(const Signer&) = delete;
  Signer& operator=(const Signer&) = delete;
  virtual ~Signer() = default;

  const Key& key() const { return key_; }
  // Empty unless this process's store has one for the key.
  virtual std::string_view label() const { return {}; }
  // Whether the key lets this signer's client have only the signatures of TLS handshakes.
  virtual bool is_only_for_tls() const { return false; }

  // Reads all of the request, which may overlap the signature. If it returns true, the caller gives
  // `task` to the engine and then calls finish(). Otherwise no task could do the work, and it has
  // blocked until the signature was made.
  bool begin(Workspace& workspace, const Request& request, std::span<uint8_t> signature,
             Task& task) const;
  // The signature may be used only once this has returned.
  void finish(const Task& task, std::span<uint8_t> signature) const;
  // All of it, on this thread.
  void sign(Workspace& workspace, const Request& request, std::span<uint8_t> signature) const;

 protected:
  struct Order {
    Workspace& workspace;
    const Request& request;
    const Message& message;
    std::span<uint8_t> signature;
    Task& task;
  };
  virtual bool start(const Order& order) const = 0;
  // The last word on a task's signature.
  virtual void release() const {}

 private:
  const Key key_;
};

using SignerPointer = std::shared_ptr<const Signer>;

}  // namespace hashgrove
