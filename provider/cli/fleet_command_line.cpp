#include "provider/cli/command_lines.h"
#include "provider/cli/setup/fleet.h"

namespace hashgrove::cli {

std::vector<Command> fleet_commands() {
  static FleetOptions fleet;
  const Option etc{
      .name = "--etc",
      .value = "FOLDER",
      .target = &fleet.etc,
      .help = "Where hashgrove/ has this host's certificates, and the files are written",
      .not_empty = true};
  const Option socket{.name = "--socket",
                      .value = "PATH",
                      .target = &fleet.socket,
                      .help = "Where HAProxy and Hashgrove meet, in place of the package's path",
                      .not_empty = true};
  const Command signer{.name = "signer",
                       .summary = "Set this host up to sign with the keys in etcd",
                       .example = "hashgrove fleet signer --etcd https://192.0.2.1:2379",
                       .options = {{.name = "--etcd",
                                    .value = "URL,...",
                                    .target = &fleet.etcd,
                                    .help = "The cluster's members",
                                    .required = true},
                                   {.name = "--listen",
                                    .value = "ADDRESS:PORT",
                                    .target = &fleet.listen,
                                    .help = "Where web hosts reach it"},
                                   etc,
                                   socket},
                       .run = [] { return run_fleet_signer(fleet); }};
  const Command web{
      .name = "web",
      .summary = "Set this host up to have its handshakes signed by the fleet",
      .example = "hashgrove fleet web --signer gpu1=192.0.2.11 --signer gpu2=192.0.2.12",
      .options =
          {{.name = "--signer",
            .value = "NAME=ADDRESS",
            .target = &fleet.signers,
            .help = "A signer, by the name in its certificate",
            .required = true,
            .commas = true},
           {.name = "--backup",
            .value = "NAME=ADDRESS",
            .target = &fleet.backups,
            .help = "One that signs only when none of those can",
            .commas = true},
           {.name = "--user", .value = "USER", .target = &fleet.user, .help = "The web server's"},
           etc,
           socket},
      .run = [] { return run_fleet_web(fleet); }};
  return {{.name = "fleet",
           .summary = "Set up a host of a fleet",
           .example = "hashgrove fleet web --signer gpu1=192.0.2.11",
           .subcommands = {signer, web}}};
}

}  // namespace hashgrove::cli
