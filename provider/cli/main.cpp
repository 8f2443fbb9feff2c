// The command line of `hashgrove`.

#include <CLI/CLI.hpp>
#include <iostream>

#include "provider/base/error.h"
#include "provider/cli/commands.h"
#include "provider/cli/serve.h"

namespace hashgrove::cli {
namespace {

using Action = std::function<int()>;

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "hashgrove " HASHGROVE_VERSION);
    app_.require_subcommand(1);
    add_setup_commands();
    add_service_commands();
    add_file_commands();
    add_measuring_commands();
  }

  int run(int argc, char** argv) {
    std::vector<std::string> reversed;
    for (int i = argc - 1; i > 0; --i) {
      // OpenSSL spells it with one dash.
      reversed.emplace_back(std::string_view(argv[i]) == "-passin" ? "--passin" : argv[i]);
    }
    try {
      app_.parse(reversed);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kExitError;
    }
    return chosen_();
  }

 private:
  CLI::App& command(const char* name, const char* summary, Action action) {
    return *app_.add_subcommand(name, summary)->callback([this, action = std::move(action)] {
      chosen_ = action;
    });
  }

  NamedValues assignments() const {
    NamedValues values;
    for (const std::string& text : assignments_) {
      const size_t equals = text.find('=');
      if (equals == std::string::npos)
        throw Error(Reason::invalid_setting, "'" + text + "' is not NAME=VALUE");
      values.emplace_back(text.substr(0, equals), text.substr(equals + 1));
    }
    return values;
  }

  void add_setup_commands() {
    command("info", "Show the hardware, the settings, and whether OpenSSL signs through Hashgrove",
            [this] { return run_info(check_); })
        .add_flag("--check", check_, "Exit with status 1 if it does not");
    command("config", "Print a complete openssl.cnf for this installation",
            [this] { return run_config(assignments()); })
        .add_option("--set", assignments_, "A setting to include")
        ->type_name("NAME=VALUE");
  }

  void add_service_commands() {
    CLI::App& serve =
        command("serve", "Run the signing service", [this] { return run_serve(serve_); });
    serve
        .add_option("--socket", serve_.socket,
                    "The Unix socket to listen on, in place of the `service` setting")
        ->type_name("PATH");
    serve
        .add_option("--audit", serve_.audit,
                    "Append a line for each held key's signature or refusal")
        ->type_name("FILE");
    serve.add_option("--allow", serve_.users, "A user who may connect, besides this one and root")
        ->type_name("USER")
        ->delimiter(',');

    CLI::App& status = command("status", "Show a running service's figures", [this] {
      if (prometheus_) return run_status(socket_, StatusFormat::prometheus);
      return run_status(socket_, json_ ? StatusFormat::json : StatusFormat::table);
    });
    status
        .add_option("--socket", socket_, "The service's socket, in place of the `service` setting")
        ->type_name("PATH");
    status.add_flag("--prometheus", prometheus_, "Print Prometheus's text format")
        ->excludes(status.add_flag("--json", json_, "Print JSON"));
  }

  void add_file_commands() {
    CLI::App& sign = command("sign", "Sign files of any size, writing FILE.sig",
                             [this] { return run_sign(files_); });
    CLI::App& verify = command("verify", "Check each FILE against FILE.sig",
                               [this] { return run_verify(files_); });
    sign.add_option("--key", files_.key, "A private key")->type_name("KEY")->required();
    verify.add_option("--key", files_.key, "A public key, certificate or private key")
        ->type_name("KEY")
        ->required();
    sign.add_flag("--deterministic", files_.deterministic, "Use no fresh randomness");
    for (CLI::App* app : {&sign, &verify}) {
      app->add_option("--passin", files_.passin,
                      "pass:TEXT, env:NAME, file:PATH, fd:NUMBER or stdin")
          ->type_name("SOURCE");
      app->add_option("--context", files_.context, "A context string of up to 255 bytes")
          ->excludes(app->add_option_function<std::string>(
              "--hex-context", [this](const std::string& hex) { files_.hex_context = hex; },
              "The context in hexadecimal"));
      app->add_option("--signature", files_.signature,
                      "The signature's file for a single FILE; - is standard output or input")
          ->type_name("PATH");
      app->add_option("FILE", files_.files, "The files; - is standard input")->required();
    }
  }

  void add_measuring_commands() {
    CLI::App& bench =
        command("bench", "Measure latency and throughput", [this] { return run_bench(bench_); });
    bench.add_option("--set", bench_.sets, "Parameter sets, or all")
        ->delimiter(',')
        ->capture_default_str();
    bench.add_option("--op", bench_.operations, "Operations")
        ->delimiter(',')
        ->capture_default_str()
        ->check(CLI::IsMember({"keygen", "sign", "verify"}));
    bench.add_option("--backend", bench_.backends, "Back ends; by default all that are present")
        ->delimiter(',')
        ->check(CLI::IsMember({"cpu", "cuda", "service", "stock"}));
    bench
        .add_option("--batch", bench_.loads,
                    "1 (a blocking EVP caller), a size (the C API), peak (a large batch) or async "
                    "(EVP jobs)")
        ->delimiter(',')
        ->capture_default_str();
    bench.add_option("--seconds", bench_.seconds, "Time for each figure")
        ->check(CLI::Range(0.001, 600.0))
        ->capture_default_str();
    bench
        .add_option("--warm", bench_.warm_seconds,
                    "Turn the tree cache on, and first warm it for this long")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.0, 3600.0));
    bench.add_flag("--buffer", bench_.buffer,
                   "Verify batches from memory that a GPU reads in place");
    bench.add_flag("--json", bench_.json, "Print JSON");

    command("tune", "Fit launch shapes and the CPU/GPU crossover to this machine",
            [this] { return run_tune(output_); })
        .add_option("--output", output_,
                    "Where to save the profile, in place of the `profile` setting")
        ->type_name("PATH");
  }

  CLI::App app_{"Fast SLH-DSA (FIPS 205) for OpenSSL", "hashgrove"};
  Action chosen_;
  bool check_ = false;
  bool json_ = false;
  bool prometheus_ = false;
  std::vector<std::string> assignments_;
  ServeOptions serve_;
  std::string socket_;
  std::string output_;
  FileOptions files_;
  BenchOptions bench_;
};

}  // namespace
}  // namespace hashgrove::cli

int main(int argc, char** argv) {
  using namespace hashgrove;
  try {
    const int status = cli::CommandLine().run(argc, argv);
    if (!std::cout.flush()) throw_system_error("writing the output");
    return status;
  } catch (const Error& error) {
    std::cerr << "hashgrove: " << error.message() << '\n';
  } catch (const std::exception& error) {
    std::cerr << "hashgrove: " << error.what() << '\n';
  }
  return cli::kExitError;
}
