// The configurations of the HAProxy that carries a fleet's requests.
#pragma once

#include <string>
#include <vector>

namespace hashgrove::cli {

// Each word must be one that needs no quoting.
struct Relay {
  std::string identity;  // this host's certificate and key
  std::string ca;
  std::string socket;

  struct Signer {
    std::string name;
    std::string address;
    bool is_backup;
  };

  std::string for_signer(const std::string& listen) const;
  std::string for_web_host(const std::vector<Signer>& signers, const std::string& user) const;
};

}  // namespace hashgrove::cli
