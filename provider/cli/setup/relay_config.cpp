#include "provider/cli/setup/relay_config.h"

#include "provider/keys/key_id.h"
#include "provider/wire/protocol.h"

namespace hashgrove::cli {
namespace {

constexpr const char* kRelayStart = R"(# Written by `hashgrove fleet`, which replaces it each time.
global
    user haproxy
    group haproxy
    maxconn 2048
    log stderr format short daemon notice
defaults
    mode tcp
    option tcpka
    timeout connect 500ms
    timeout client 1h
    timeout server 1h
)";

std::string health_check(bool in_touch) {
  using namespace protocol;
  const uint32_t id = in_touch ? 1 : 0;
  const std::string hello = to_hex(wire_bytes(Hello()));
  return "    log global\n"
         "    timeout check 700ms\n"
         "    option tcp-check\n"
         "    tcp-check send-binary " +
         hello + to_hex(wire_bytes(Header{id, Kind::health})) + "\n    tcp-check expect binary " +
         hello + to_hex(wire_bytes(Response{id, Kind::health})) + "\n";
}

}  // namespace

// Sessions are not resumed, or an expired certificate would go on working.
std::string Relay::for_signer(const std::string& listen) const {
  return std::string(kRelayStart) + "listen signer\n    bind " + listen + " ssl crt " + identity +
         " ca-file " + ca +
         " verify required ssl-min-ver TLSv1.3 no-tls-tickets\n"
         "    # The service learns each host's name, and when its certificate expires.\n"
         "    unique-id-format %[ssl_c_notafter]\n"
         "    server service " +
         socket + " send-proxy-v2-ssl-cn proxy-v2-options unique-id\n";
}

std::string Relay::for_web_host(const std::vector<Signer>& signers, const std::string& user) const {
  const std::string defaults =
      "    default-server ssl verify required ssl-min-ver TLSv1.3 no-ssl-reuse ca-file " + ca +
      " crt " + identity + "\n    default-server fastinter 100ms fall 2 rise 2\n";
  std::string in_touch, backups, alive;
  for (const auto& [name, address, is_backup] : signers) {
    std::string place = " " + address;
    place.append(" verifyhost ").append(name);
    if (!is_backup) {
      in_touch.append("    server ")
          .append(name)
          .append(place)
          .append(" check inter 500ms on-marked-up shutdown-backup-sessions\n");
    }
    backups.append("    server ")
        .append(name)
        .append(":backup")
        .append(place)
        .append(" backup weight ")
        .append(is_backup ? "1" : "100")
        .append(" track alive/")
        .append(name)
        .append("\n");
    alive.append("    server ").append(name).append(place).append(" check inter 1s\n");
  }
  return std::string(kRelayStart) +
         "# Signers that are in touch with their keys. If none is, any that can still sign.\n"
         "listen signers\n    bind " +
         socket + " user " + user +
         " mode 600\n"
         "    balance roundrobin\n"
         "    retries 3\n"
         "    option redispatch 1\n"
         "    option allbackups\n" +
         health_check(true) + defaults + "    default-server on-marked-down shutdown-sessions\n" +
         in_touch + backups + "backend alive\n" + health_check(false) + defaults + alive;
}

}  // namespace hashgrove::cli
