// hashgrove fleet: setting up a signer or a web host, as docs/guides/fleet.md describes them.
#pragma once

#include <string>
#include <vector>

namespace hashgrove::cli {

struct FleetOptions {
  std::string etc = "/etc";
  std::string socket;  // where HAProxy and Hashgrove meet; empty for the package's place
  // A signer's.
  std::string etcd;
  std::string listen = ":7443";
  // A web host's. Each signer is NAME=ADDRESS[:PORT].
  std::vector<std::string> signers;
  std::vector<std::string> backups;
  std::string user = "www-data";
};

int run_fleet_signer(const FleetOptions& options);
int run_fleet_web(const FleetOptions& options);

}  // namespace hashgrove::cli
