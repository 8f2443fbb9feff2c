// A key that signs, wherever its secret is. Any thread may call, and failures throw Error and leave
// the signature zero.
#pragma once

#include <algorithm>

#include "provider/engine/task.h"
#include "provider/signing/request.h"

namespace hashgrove {

// One of several signatures that are asked for together.
struct Signing {
  Request request;
  std::span<uint8_t> signature;
  std::exception_ptr failure = {};
  std::optional<Message> message = {};  // the signer's
  size_t number = 0;                    // the caller's

  // From a signature in the key's own format, of which a bare one is the end.
  void fill(Bytes whole) const {
    std::copy_n(whole.last(signature.size()).data(), signature.size(), signature.data());
  }

  // Runs the step unless it has failed, and keeps what that throws.
  template <class Step>
  void attempt(const Step& step) noexcept {
    try {
      if (!failure) step();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
};

// Signatures for which a tall key takes its indices with one write.
struct Signings {
  static constexpr size_t kMost = 1024;

  std::span<Signing> items;  // alike but for their messages and contexts
  // Takes the next that are made or have failed, in order and on the calling thread.
  std::function<void(std::span<Signing>)> on_end;
  bool all_or_none = false;  // if the key has too few signatures left
  bool any_thread_may_read = false;
};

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

  // If it throws, that is the failure of all that have not ended. It blocks, and it leaves a failed
  // item's signature as it was.
  virtual void sign_together(Workspace& workspace, const Signings& signings) const;

 protected:
  struct Order {
    Workspace& workspace;
    const Request& request;
    const Message& message;
    std::span<uint8_t> signature;
    Task& task;
  };
  virtual bool start(const Order& order) const = 0;
  // For a signer whose sign_together() does the work.
  void sign_alone(const Order& order) const;
  // Gives each item its message, or its failure.
  void encode(Runtime& runtime, std::span<Signing> items) const;
  // The last word on a task's signature.
  virtual void release() const {}

 private:
  const Key key_;
};

using SignerPointer = std::shared_ptr<const Signer>;

}  // namespace hashgrove
