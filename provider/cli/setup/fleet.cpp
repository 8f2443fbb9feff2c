#include "provider/cli/setup/fleet.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "provider/base/error.h"
#include "provider/cli/common/files.h"
#include "provider/cli/setup/enable.h"
#include "provider/cli/setup/relay_config.h"
#include "provider/config/config_file.h"
#include "provider/store/key_store.h"

namespace hashgrove::cli {
namespace {

// It goes into files of HAProxy and systemd as it is.
std::string plain_word(const std::string& text) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("/.-_:[]").find(letter) != std::string_view::npos;
  };
  if (text.empty() || !std::ranges::all_of(text, is_plain))
    throw Error(Reason::invalid_parameter,
                "'" + text + "' must be one word of letters, digits and / . - _ : [ ]");
  return text;
}

class Machine {
 public:
  Machine(const FleetOptions& options, const char* usual_socket)
      : etc_(plain_word(std::filesystem::absolute(options.etc))),
        relay_{given_file("host.pem"), given_file("fleet.crt"),
               plain_word(options.socket.empty() ? usual_socket
                                                 : std::filesystem::absolute(options.socket))} {}

  const Relay& relay() const { return relay_; }

  std::string given_file(const std::string& name) const {
    std::string path = etc_ / "hashgrove" / name;
    open_for_reading(path);
    return path;
  }

  void write(const std::string& name, const std::string& text) const {
    const std::filesystem::path path = etc_ / name;
    std::filesystem::create_directories(path.parent_path());
    write_atomically(path, bytes_of(text));
    std::cout << "Wrote " << path.string() << ".\n";
  }

 private:
  std::filesystem::path etc_;
  Relay relay_;
};

Relay::Signer signer_named(const std::string& text, bool is_backup) {
  const size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  if (!User::of_host(name))
    throw Error(Reason::invalid_parameter,
                text + ": expected NAME=ADDRESS, with the name in the signer's certificate");
  std::string address = plain_word(equals == std::string::npos ? name : text.substr(equals + 1));
  if (address.find(':') == std::string::npos || address.ends_with(']')) address += ":7443";
  return {name, address, is_backup};
}

}  // namespace

// Nothing is written unless the store opens, so a wrong certificate or store key shows here.
int run_fleet_signer(const FleetOptions& options) {
  const Machine machine(options, "/run/hashgrove/relay.sock");
  const Relay& relay = machine.relay();
  const std::string config = relay.for_signer(plain_word(options.listen));
  const std::string ca = machine.given_file("etcd.crt"), identity = machine.given_file("etcd.pem");
  EnableOptions enable{.service = true,
                       .settings = {{"keys", "etcd:" + options.etcd},
                                    {"store_key", machine.given_file("store.key")},
                                    {"etcd_ca", ca},
                                    {"etcd_cert", identity}}};
  Settings settings;
  settings.set_all(enable.settings);
  enable.last_check = [&] { open_key_store(settings)->seal(); };
  if (const int status = run_enable(enable); status != 0) return status;
  machine.write("hashgrove/haproxy.cfg", config);
  machine.write("systemd/system/hashgrove.socket.d/fleet.conf",
                "[Socket]\nListenStream=" + relay.socket + "\n");
  machine.write("systemd/system/hashgrove.service.d/fleet.conf",
                "[Service]\nEnvironment=\"FLEET_OPTIONS=--relay-socket " + relay.socket +
                    " --watch " + relay.identity + "," + relay.ca + "," + identity + "," + ca +
                    "\"\n# For etcd.\nIPAddressAllow=any\n");
  return 0;
}

int run_fleet_web(const FleetOptions& options) {
  const Machine machine(options, "/run/hashgrove-relay/sign.sock");
  std::vector<Relay::Signer> signers;
  for (const std::vector<std::string>* texts : {&options.signers, &options.backups}) {
    for (const std::string& text : *texts) {
      Relay::Signer signer = signer_named(text, texts == &options.backups);
      if (std::ranges::count(signers, signer.name, &Relay::Signer::name) != 0)
        throw Error(Reason::invalid_parameter, "two signers have the name " + signer.name);
      signers.push_back(std::move(signer));
    }
  }
  const std::string user = plain_word(User::with_id(find_user(options.user)).name);
  EnableOptions enable{.settings = {{"service", machine.relay().socket}}};
  // The checks take up to two seconds to notice a signer that hangs, and a handshake should outlast
  // that.
  if (load_settings().max_wait_ms == Settings().max_wait_ms)
    enable.settings.emplace_back("max_wait_ms", "5000");
  if (const int status = run_enable(enable); status != 0) return status;
  machine.write("hashgrove/haproxy.cfg", machine.relay().for_web_host(signers, user));
  return 0;
}

}  // namespace hashgrove::cli
