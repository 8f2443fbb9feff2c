// The `hashgrove` command.

#include <syslog.h>

#include <csignal>
#include <iostream>

#include "provider/base/error.h"
#include "provider/base/events.h"
#include "provider/cli/command_lines.h"
#include "provider/cli/commands.h"
#include "provider/cli/common/printable.h"
#include "provider/cli/words/help.h"
#include "provider/cli/words/parser.h"
#include "provider/etcd/etcd_store.h"

namespace hashgrove::cli {
namespace {

// Someone is waiting for the command, and should hear what it waits for, and of failing hardware.
int show_notice(int priority, const char* line) {
  if (priority == LOG_NOTICE || priority == LOG_CRIT) std::fprintf(stderr, "%s\n", line);
  return priority == LOG_NOTICE ? 1 : 0;
}

int run_command_line(std::span<char*> words) {
  send_events_to(show_notice);
  open_etcd_with(etcd::open_store);
  bool version = false;
  Command top{.name = "hashgrove",
              .summary = "Fast SLH-DSA (FIPS 205) for OpenSSL",
              .example =
                  "hashgrove key new --algorithm SLH-DSA-SHA2-128s --out release.ref\n"
                  "hashgrove sign --key release.ref app.tar",
              .options = {{.name = "--version", .target = &version, .help = "Print the version"}}};
  for (const auto group : {setup_commands, key_commands, service_commands, fleet_commands,
                           file_commands, bench_commands}) {
    for (Command& command : group()) top.subcommands.push_back(std::move(command));
  }
  Invocation invocation{&top, top.name};
  try {
    invocation.parse(words);
    if (!version && !invocation.wants_help && invocation.command->run == nullptr)
      throw UsageError("a subcommand is required");
  } catch (const UsageError& error) {
    std::cerr << "hashgrove: " << printable(error.what()) << "\nRun `" << invocation.path
              << " --help` for more information.\n";
    return kExitError;
  }
  if (!version && !invocation.wants_help) return invocation.command->run();
  std::cout << (version ? "hashgrove " HASHGROVE_VERSION "\n"
                        : help_text(*invocation.command, invocation.path));
  return 0;
}

}  // namespace
}  // namespace hashgrove::cli

int main(int argc, char** argv) {
  using namespace hashgrove;
  signal(SIGXFSZ, SIG_IGN);  // a limit on files' size is an error like a full disk
  try {
    const int status = cli::run_command_line(std::span(argv, argc));
    if (!std::cout.flush()) throw_system_error("writing the output");
    return status;
  } catch (const Error& error) {
    std::cerr << "hashgrove: " << cli::printable(error.message()) << '\n';
  } catch (const std::exception& error) {
    std::cerr << "hashgrove: " << cli::printable(error.what()) << '\n';
  }
  return cli::kExitError;
}
