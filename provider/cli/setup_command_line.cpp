#include "provider/base/error.h"
#include "provider/cli/command_lines.h"
#include "provider/cli/commands.h"
#include "provider/cli/setup/enable.h"

namespace hashgrove::cli {
namespace {

NamedValues split_assignments(const std::vector<std::string>& assignments) {
  NamedValues values;
  for (const std::string& text : assignments) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos)
      throw Error(Reason::invalid_setting, "'" + text + "' is not NAME=VALUE");
    values.emplace_back(text.substr(0, equals), text.substr(equals + 1));
  }
  return values;
}

}  // namespace

std::vector<Command> setup_commands() {
  static InfoOptions info;
  static bool json = false;
  static std::vector<std::string> assignments;
  static EnableOptions enable;
  const Option set{.name = "--set",
                   .value = "NAME=VALUE",
                   .target = &assignments,
                   .help = "A setting to include"};
  return {
      {.name = "info",
       .summary = "Show the hardware, the settings, and whether OpenSSL signs through Hashgrove",
       .example = "hashgrove info --check",
       .options = {{.name = "--check",
                    .target = &info.check,
                    .help = "Exit with status 1 if it does not"},
                   {.name = "--key",
                    .value = "FILE",
                    .target = &info.key,
                    .help = "Also see that this user can sign a handshake with this key",
                    .not_empty = true},
                   passin_option(info.passin),
                   json_option(info.json)},
       .run = [] { return run_info(info); }},
      {.name = "algorithms",
       .summary = "List the algorithms, with their sizes and limits",
       .example = "hashgrove algorithms | grep XMSS",
       .options = {json_option(json)},
       .run = [] { return run_algorithms(json); }},
      {.name = "config",
       .summary = "Print a complete openssl.cnf for this installation",
       .example = "hashgrove config --set backend=cpu > hashgrove.cnf",
       .options = {set},
       .run = [] { return run_config(split_assignments(assignments)); }},
      {.name = "enable",
       .summary = "Add Hashgrove to the system's OpenSSL configuration",
       .example = "hashgrove enable --only nginx --service",
       .options = {{.name = "--service",
                    .target = &enable.service,
                    .help = "Sign through the packaged service"},
                   {.name = "--only",
                    .value = "PROGRAM",
                    .target = &enable.only,
                    .help = "Enable it for this program alone: nginx",
                    .not_empty = true},
                   set},
       .run =
           [] {
             enable.settings = split_assignments(assignments);
             return run_enable(enable);
           }},
      {.name = "disable",
       .summary = "Undo `hashgrove enable`",
       .example = "hashgrove disable",
       .run = run_disable},
  };
}

}  // namespace hashgrove::cli
