// The four kinds of signer. Only the keyring chooses among them.
#pragma once

#include "provider/signing/signer.h"
#include "provider/store/key_cache.h"

namespace hashgrove {

// A private key that this process was given.
class KeyFileSigner final : public Signer {
 public:
  using Signer::Signer;

 private:
  bool start(const Order& order) const override;
};

// A FIPS 205 key in this process's store. Whether it may sign is asked at the start, and again at
// the end, since the message may have taken long to come.
class StoredSigner : public Signer {
 public:
  // For a client of the service, who must outlive it, or else for this process.
  StoredSigner(KeyCache& keys, const HeldKeyPointer& key, const User* client);

  // Throws unknown_key, not_allowed or bad_key_store.
  static HeldKeyPointer find(KeyCache& keys, const KeyId& id, const User* client);

  std::string_view label() const override { return record().label; }
  bool is_only_for_tls() const override {
    return client_ != nullptr && record().allows_only_tls(*client_);
  }

 protected:
  const User* client() const { return client_; }
  const KeyRecord& record() const { return held_.record(); }
  const KeyStore& store() const { return keys_.store(); }
  HeldKeyPointer find_again() const { return find(keys_, held_.reference().id(), client_); }

 private:
  bool start(const Order& order) const override;
  void release() const override { find_again()->count_signature(); }

  KeyCache& keys_;
  const HeldKey& held_;  // which key() keeps
  const User* const client_;
};

// An SP 800-230, XMSS or LMS key whose count is in this process's store.
class TallSigner final : public StoredSigner {
 public:
  // `file` has the secret, if the caller does not rely on the store's.
  TallSigner(KeyCache& keys, const HeldKeyPointer& key, const User* client,
             std::optional<Key> file = {})
      : StoredSigner(keys, key, client), file_(std::move(file)) {}

  void sign_together(Workspace& workspace, const Signings& signings) const override;

 private:
  class Run;
  bool start(const Order& order) const override;

  const std::optional<Key> file_;
};

// Any key that the service holds. The service computes R and the digest.
class RemoteSigner final : public Signer {
 public:
  using Signer::Signer;

  void sign_together(Workspace& workspace, const Signings& signings) const override;

 private:
  bool start(const Order& order) const override;
};

}  // namespace hashgrove
