// What the key commands share: the store, and finding a key by what people call it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "provider/cli/common/inputs.h"
#include "provider/cli/common/private_library.h"
#include "provider/cli/key/key_commands.h"
#include "provider/keys/key_format.h"
#include "provider/signing/runtime.h"

namespace hashgrove::cli {

class KeyCommand {
 public:
  KeyCommand();

  const Settings& settings() const { return settings_; }
  // For a key that is to be held.
  void check_store_is_served();
  Runtime& runtime() { return runtime_; }
  Keyring& keyring() { return runtime_.keyring(); }
  const KeyStore& store() { return keyring().keys().store(); }

  // The files that the command reads.
  Inputs inputs(const KeyOptions& options) const;

  // KEY is a file, a label, or the start of an ID.
  KeyId find(const KeyOptions& options);
  static KeyId find_among(const KeyOptions& options,
                          const std::function<nlohmann::ordered_json()>& rows,
                          const std::string& place);
  // The key itself, if KEY is a file.
  static std::optional<Key> file_of(const KeyOptions& options, KeyPart part);

 private:
  const Settings settings_;
  PrivateLibrary library_{false};
  Runtime runtime_;
};

// Such as "1a2b3c4d5e6f7a8b (firmware.ref, XMSS-SHA2_10_256, 1000 signatures left)".
std::string summary_of(const ListedKey& key);

}  // namespace hashgrove::cli
