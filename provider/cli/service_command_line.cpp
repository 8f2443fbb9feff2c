#include "provider/cli/command_lines.h"
#include "provider/cli/commands.h"
#include "provider/cli/common/inputs.h"
#include "provider/cli/service/serve.h"
#include "provider/config/config_file.h"

namespace hashgrove::cli {
namespace {

Command serve_command() {
  static ServeOptions serve;
  return {
      .name = "serve",
      .summary = "Run the signing service",
      .example = "hashgrove serve --socket /run/hashgrove/sign.sock --allow-tls www-data",
      .options =
          {{.name = "--socket",
            .value = "PATH",
            .target = &serve.socket,
            .help = "The Unix socket to listen on, in place of the `service` setting"},
           {.name = "--audit",
            .value = "FILE",
            .target = &serve.audit,
            .help = "Append a line for each signature or refusal; - is standard output",
            .not_empty = true},
           {.name = "--allow",
            .value = "USER",
            .target = &serve.users,
            .help = "A user who may connect, besides this one and root",
            .commas = true},
           {.name = "--allow-tls",
            .value = "USER",
            .target = &serve.tls_users,
            .help = "The same, but held keys give them only the signatures of TLS 1.3 handshakes",
            .commas = true},
           {.name = "--allow-optional",
            .value = "USER",
            .target = &serve.optional_users,
            .help = "As --allow, for an account that need not exist yet",
            .commas = true},
           {.name = "--relay-socket",
            .value = "PATH",
            .target = &serve.relay_socket,
            .help = "A socket for HAProxy, whose PROXY header names each client as host:NAME",
            .not_empty = true},
           {.name = "--relay-user",
            .value = "USER",
            .target = &serve.relay_user,
            .help = "Who may use that socket, besides this user and root",
            .not_empty = true},
           {.name = "--watch",
            .value = "FILE",
            .target = &serve.certificates,
            .help = "A certificate whose expiry is to be among the metrics",
            .commas = true},
           {.name = "--check",
            .target = &serve.check,
            .help = "Check the options, the settings and the key store, and do not serve"},
           {.name = "--metrics",
            .value = "ADDRESS:PORT",
            .target = &serve.metrics,
            .help = "Answer Prometheus over HTTP on this address"}},
      .run = [] {
        // The service never sends work to itself, so `backend = service` needs no socket here.
        if (!serve.audit.empty() && serve.audit != "-")
          Inputs(load_settings({{"backend", "auto"}})).check_output(serve.audit);
        return run_serve(serve);
      }};
}

Command status_command() {
  static std::string socket;
  static bool json = false;
  static bool prometheus = false;
  return {.name = "status",
          .summary = "Show a running service's figures",
          .example = "hashgrove status --socket /run/hashgrove/sign.sock",
          .options = {{.name = "--socket",
                       .value = "PATH",
                       .target = &socket,
                       .help = "The service's socket, in place of the `service` setting"},
                      json_option(json),
                      {.name = "--prometheus",
                       .target = &prometheus,
                       .help = "Print Prometheus's text format",
                       .excludes = "--json"}},
          .run = [] {
            if (prometheus) return run_status(socket, StatusFormat::prometheus);
            return run_status(socket, json ? StatusFormat::json : StatusFormat::table);
          }};
}

}  // namespace

std::vector<Command> service_commands() { return {serve_command(), status_command()}; }

}  // namespace hashgrove::cli
