// The files that a command reads, under whatever names, so that it overwrites none of them.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "provider/store/key_store.h"

namespace hashgrove::cli {

class Inputs {
 public:
  // OpenSSL's configuration and the key store's files are among them from the start.
  explicit Inputs(const Settings& settings);

  // "-" is standard input.
  void add(const std::string& path);
  // Whatever file a --passin source reads.
  void add_passphrase(const std::string& source);

  // Throws if writing there would change an input. "-" is standard output.
  void check_output(const std::string& path) const;

 private:
  // A file, or a name in a folder for one that is not there yet.
  using Identity = std::tuple<dev_t, ino_t, std::string>;
  static std::optional<Identity> identify(const std::string& path);

  std::map<Identity, std::string> names_;
  KeyStorePointer store_;
};

}  // namespace hashgrove::cli
