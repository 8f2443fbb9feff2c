// The command line of `hashgrove`.

#include <algorithm>
#include <charconv>
#include <csignal>
#include <iostream>
#include <span>

#include "provider/base/error.h"
#include "provider/cli/commands.h"
#include "provider/cli/common/inputs.h"
#include "provider/cli/common/printable.h"
#include "provider/cli/key/key_commands.h"
#include "provider/cli/literal_words.h"
#include "provider/cli/service/serve.h"
#include "provider/cli/setup/enable.h"
#include "provider/config/config_file.h"

namespace hashgrove::cli {
namespace {

using Action = std::function<int()>;

constexpr const char* kPassinHelp = "pass:TEXT, env:NAME, file:PATH, fd:NUMBER or stdin";

const CLI::Validator kNotEmpty(
    [](const std::string& value) { return value.empty() ? "it is empty" : ""; }, "");

// In decimal only: CLI11 would take 010 for 8, and -1 for the largest number.
CLI::Option* add_count(CLI::App& app, const char* name, std::optional<uint64_t>& count,
                       const char* help) {
  const auto parse = [name, &count](const std::string& text) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), count.emplace());
    if (error != std::errc() || end != text.data() + text.size())
      throw CLI::ValidationError(name, "'" + text + "' is not a whole number");
  };
  return app.add_option_function<std::string>(name, parse, help)->type_name("N");
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "hashgrove " HASHGROVE_VERSION);
    app_.require_subcommand(1);
    add_setup_commands();
    app_.failure_message([](const CLI::App*, const CLI::Error& error) {
      return printable(LiteralWords::without_marks(error.what())) +
             "\nRun with --help for more information.\n";
    });
    add_key_commands();
    add_service_commands();
    add_file_commands();
    add_measuring_commands();
  }

  int run(int argc, char** argv) {
    try {
      words_.parse(app_, std::span(argv, argc).subspan(std::min(argc, 1)));
    } catch (const CLI::ParseError& error) {
      // The shell may have put a file named --help among the others, and none has been done.
      const bool had_files =
          argc > 3 && (app_.got_subcommand("sign") || app_.got_subcommand("verify"));
      return app_.exit(error) == 0 && !had_files ? 0 : kExitError;
    }
    return chosen_();
  }

 private:
  CLI::App& command(const char* name, const char* summary, Action action) {
    return command(app_, name, summary, std::move(action));
  }

  CLI::App& command(CLI::App& parent, const char* name, const char* summary, Action action) {
    return *parent.add_subcommand(name, summary)->callback([this, action = std::move(action)] {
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
    CLI::App& config = command("config", "Print a complete openssl.cnf for this installation",
                               [this] { return run_config(assignments()); });
    CLI::App& enable =
        command("enable", "Add Hashgrove to the system's OpenSSL configuration", [this] {
          enable_.settings = assignments();
          return run_enable(enable_);
        });
    enable.add_flag("--service", enable_.service, "Sign through the packaged service");
    enable.add_option("--only", enable_.only, "Enable it for this program alone: nginx")
        ->type_name("PROGRAM")
        ->check(kNotEmpty);
    for (CLI::App* app : {&config, &enable})
      words_.add_list(*app, "--set", assignments_, "A setting to include")->type_name("NAME=VALUE");
    command("disable", "Undo `hashgrove enable`", run_disable);
  }

  void add_key_commands() {
    CLI::App& group =
        *app_.add_subcommand("key", "Manage held keys, which sign without being read");
    group.require_subcommand(1);
    const auto add = [&](const char* name, const char* summary, int (*action)(const KeyOptions&)) {
      return &command(group, name, summary, [this, action] { return action(keys_); });
    };
    CLI::App* make = add("new", "Make a key in the store", run_key_new);
    CLI::App* import = add("import", "Copy a private key into the store", run_key_import);
    add("list", "Show the keys, their users and their counts", run_key_list)
        ->add_flag("--json", keys_.json, "Print JSON");
    CLI::App* allow = add("allow", "Let users sign with a key", run_key_allow);
    CLI::App* deny = add("deny", "Stop users signing with a key", run_key_deny);
    CLI::App* reference = add("reference", "Write a key's reference again", run_key_reference);
    CLI::App* adopt =
        add("adopt", "Let stateful keys sign in a copied or restored store", run_key_adopt);
    CLI::App* remove = add("delete", "Destroy a key", run_key_delete);

    make->add_option("--algorithm", keys_.algorithm,
                     "Such as SLH-DSA-SHA2-128f, SLH-DSA-SHA2-128-24, XMSS-SHA2_20_256 or "
                     "LMS_SHA256_M24_H20/LMOTS_SHA256_N24_W4")
        ->type_name("NAME")
        ->required();
    import->add_option("--key", keys_.key, "A private key")->type_name("FILE")->required();
    import->add_option("--passin", keys_.passin, kPassinHelp)->type_name("SOURCE");
    for (CLI::App* app : {make, import}) {
      words_
          .add_list(*app, "--allow", keys_.users,
                    "A user who may sign, besides the store's owner and root")
          ->type_name("USER")
          ->delimiter(',');
      app->add_option("--out", keys_.out, "Where to write the reference; - is standard output")
          ->type_name("FILE")
          ->required();
    }
    for (CLI::App* app : {allow, deny, reference, adopt, remove}) {
      app->add_option(
             "KEY,--key", keys_.key,
             "A file with its reference, public key or certificate, or the start of its ID")
          ->check(kNotEmpty)
          ->required(app != adopt);
    }
    for (CLI::App* app : {allow, deny})
      words_.add_list(*app, "USER,--user", keys_.users, "Names or numbers")
          ->delimiter(',')
          ->required();
    reference->add_option("--out", keys_.out, "A file, in place of standard output")
        ->type_name("FILE");
    add_count(*adopt, "--skip", keys_.skip,
              "At least the signatures made since the copy was taken. Without a KEY, it is for "
              "each key that waits");
    add_count(*adopt, "--count", keys_.count,
              "For a key whose count is lost: at least all the signatures that it has ever made");
  }

  void add_service_commands() {
    CLI::App& serve = command("serve", "Run the signing service", [this] {
      // The service never sends work to itself, so `backend = service` needs no socket here.
      if (!serve_.audit.empty())
        Inputs(load_settings({{"backend", "auto"}})).check_output(serve_.audit);
      return run_serve(serve_);
    });
    serve
        .add_option("--socket", serve_.socket,
                    "The Unix socket to listen on, in place of the `service` setting")
        ->type_name("PATH");
    serve
        .add_option("--audit", serve_.audit,
                    "Append a line for each held key's signature or refusal")
        ->type_name("FILE")
        ->check(kNotEmpty);
    words_
        .add_list(serve, "--allow", serve_.users,
                  "A user who may connect, besides this one and root")
        ->type_name("USER")
        ->delimiter(',');
    words_
        .add_list(serve, "--allow-optional", serve_.optional_users,
                  "The same, for an account that need not exist yet")
        ->type_name("USER")
        ->delimiter(',');
    serve.add_option("--metrics", serve_.metrics, "Answer Prometheus over HTTP on this address")
        ->type_name("ADDRESS:PORT");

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
    sign.add_option("--key", files_.key, "A private key or a reference")
        ->type_name("KEY")
        ->required();
    verify.add_option("--key", files_.key, "A public key, certificate or private key")
        ->type_name("KEY")
        ->required();
    sign.add_flag("--deterministic", files_.deterministic, "Use no fresh randomness");
    for (CLI::App* app : {&sign, &verify}) {
      app->add_option("--passin", files_.passin, kPassinHelp)->type_name("SOURCE");
      app->add_option("--context", files_.context, "A context string of up to 255 bytes")
          ->excludes(app->add_option_function<std::string>(
              "--hex-context", [this](const std::string& hex) { files_.hex_context = hex; },
              "The context in hexadecimal"));
      app->add_option("--signature", files_.signature,
                      "The signature's file for a single FILE; - is standard output or input")
          ->type_name("PATH");
      app->add_flag(
          "--digest", files_.digest,
          "Each FILE holds a message's digest, in bytes or hexadecimal, for a pre-hash key");
      words_.add_list(*app, "FILE", files_.files, "The files; - is standard input")->required();
    }
  }

  void add_measuring_commands() {
    CLI::App& bench =
        command("bench", "Measure latency and throughput", [this] { return run_bench(bench_); });
    bench
        .add_option(
            "--set", bench_.sets,
            "Parameter sets; all is the 12 of FIPS 205, and tall is one of each tall scheme")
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
                    "or async:THREADS (EVP jobs)")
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
    bench
        .add_option("--key", bench_.key,
                    "Sign with this key or reference, in the loads 1 and async")
        ->type_name("FILE");
    bench.add_flag("--json", bench_.json, "Print JSON");

    command("tune", "Fit launch shapes and the CPU/GPU crossover to this machine",
            [this] {
              if (!output_.empty()) Inputs(load_settings()).check_output(output_);
              return run_tune(output_);
            })
        .add_option("--output", output_,
                    "Where to save the profile, in place of the `profile` setting")
        ->type_name("PATH");
  }

  CLI::App app_{"Fast SLH-DSA (FIPS 205) for OpenSSL", "hashgrove"};
  LiteralWords words_;
  Action chosen_;
  bool check_ = false;
  bool json_ = false;
  bool prometheus_ = false;
  std::vector<std::string> assignments_;
  ServeOptions serve_;
  std::string socket_;
  std::string output_;
  EnableOptions enable_;
  KeyOptions keys_;
  FileOptions files_;
  BenchOptions bench_;
};

}  // namespace
}  // namespace hashgrove::cli

int main(int argc, char** argv) {
  using namespace hashgrove;
  signal(SIGXFSZ, SIG_IGN);  // a limit on files' size is an error like a full disk
  try {
    const int status = cli::CommandLine().run(argc, argv);
    if (!std::cout.flush()) throw_system_error("writing the output");
    return status;
  } catch (const Error& error) {
    std::cerr << "hashgrove: " << cli::printable(error.message()) << '\n';
  } catch (const std::exception& error) {
    std::cerr << "hashgrove: " << cli::printable(error.what()) << '\n';
  }
  return cli::kExitError;
}
