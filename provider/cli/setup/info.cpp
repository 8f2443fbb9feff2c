// hashgrove info.

#include <openssl/crypto.h>

#include <nlohmann/json.hpp>

#include "cpu/core/contract/latch.h"
#include "cpu/threads/machine.h"
#include "provider/base/handshake.h"
#include "provider/cli/commands.h"
#include "provider/cli/common/key_argument.h"
#include "provider/cli/setup/handshake_probe.h"
#include "provider/cli/setup/report.h"
#include "provider/signing/runtime.h"
#include "provider/wire/conversation.h"

namespace hashgrove::cli {
namespace {

// A back end takes its known-answer test before its first job.
std::string try_out(Backend& backend, Family family) {
  for (const Params& params : kSets) {
    if (params.family != family || params.tree_height > 4) continue;
    Job job{.params = &params, .operation = Operation::keygen};
    if (run_and_wait(job, [&](Jobs jobs) { backend.submit(jobs); }) > Status::refused) {
      return job.reason != nullptr ? job.reason : reason_text(reason_for(job.status));
    }
  }
  return "";
}

std::string health(Backend& backend) {
  std::string problem = try_out(backend, Family::shake);
  if (problem.empty()) problem = try_out(backend, Family::sha2);
  return problem.empty() ? "passed" : "FAILED: " + problem;
}

void show_cpu(Report& report, Engine& engine) {
  std::string names;
  for (const std::string_view name : cpu::supported_isas())
    names.append(names.empty() ? "" : " ").append(name);
  const auto describe = [](const cpu::UnitPair& units) {
    return std::string(units.bulk->name()) + " (serial steps: " + units.serial->name() + ")";
  };
  report.section("CPU");
  report.row("available", names);
  report.row("SHA-256", describe(engine.cpu().isa().sha256));
  report.row("SHA-512", describe(engine.cpu().isa().sha512));
  report.row("Keccak", describe(engine.cpu().isa().keccak));
  report.row("threads", std::to_string(engine.cpu().pool().threads()) + " of " +
                            std::to_string(cpu::allowed_cpus()) + " allowed");
  report.row("self-test", health(engine.cpu()));
}

void show_gpus(Report& report, const Settings& settings, Engine& engine) {
  report.section("GPU");
  const GpuSurvey survey = survey_gpus(settings);
  Profile profile;
  if (survey.problem) {
    report.row("none", survey.problem.text);
  } else {
    for (const GpuInfo& gpu : survey.devices) {
      report.row("device " + std::to_string(gpu.number),
                 std::string(gpu.name) + ", sm_" + std::to_string(10 * gpu.major + gpu.minor) +
                     ", " + std::to_string(gpu.multiprocessors) + " multiprocessors, " +
                     std::to_string(gpu.memory_bytes >> 20) + " MiB");
    }
    report.row("self-test", health(engine.gpu()));
    for (size_t i = 0; i < survey.devices.size(); ++i) {
      if (const char* problem = engine.gpu().card_problem(i))
        report.row("fault " + std::to_string(survey.devices[i].number),
                   std::string("out of service: ") + problem);
    }
    profile = Profile::defaults(survey.devices, engine.cpu().pool().threads());
  }
  report.row("profile", load_profile(profile_path(settings), profile));
}

struct ServiceState {
  std::string problem;
  bool takes_seeds = true;
  const char* remedy = "see the service's log";
};

const char* remedy_for(const protocol::Problem* problem) {
  using namespace protocol;
  if (problem == &kAbsent) return "start the service, or correct the setting `service`";
  if (problem == &kRejected || problem == &kForbidden)
    return "give the service --allow-tls or --allow for this user";
  if (problem == &kUntrusted || problem == &kUnmapped)
    return "name the service's user in `service_users`, if you trust it";
  return "see the service's log, and restart it";
}

ServiceState show_service(Report& report, const Settings& settings) {
  if (settings.service.empty()) return {};
  report.section("Service");
  try {
    const ServiceStatus status = query_service_status({settings.service, settings.service_users});
    report.row("state", "answers on " + settings.service);
    report.row("its GPU", nlohmann::ordered_json::parse(status.json).value("cuda", ""));
    if (!status.direct)
      report.row("signs with", std::string("held keys only: ") + protocol::kNoSeeds.text);
    return {"", status.direct};
  } catch (const ServiceFailure& failure) {
    report.row("state", failure.what());
    return {failure.what(), true, remedy_for(failure.problem)};
  }
}

std::string tls_support(const Settings& settings) {
  if (OPENSSL_version_major() == 3 && OPENSSL_version_minor() < 2)
    return "no: an SLH-DSA key in TLS needs OpenSSL 3.2 or later";
  return settings.tls_sigalgs.none() ? "no: tls_sigalgs is none" : "yes, in TLS 1.3";
}

const char* remedy_for(Reason reason, const ServiceState& service) {
  switch (reason) {
    case Reason::unknown_key:
      return "compare with `hashgrove key list`, and check the settings `keys` and `service`";
    case Reason::not_allowed:
      return service.problem.empty() ? "hashgrove key allow KEY --allow-tls USER" : service.remedy;
    case Reason::backend_unavailable:
      return service.remedy;
    default:
      return "correct that cause";
  }
}

// A tall key is only asked about, since a signature would spend an index.
Verdict probe_key(const InfoOptions& options, const Settings& settings,
                  const ServiceState& service) {
  try {
    const Key key = read_key_argument(options.key, options.passin, KeyPart::private_key);
    Runtime runtime(settings, nullptr);
    Keyring& keyring = runtime.keyring();
    keyring.check_user(key, geteuid());
    if (const std::optional<uint64_t> left = keyring.signatures_left(key)) {
      if (*left == 0) throw Error(Reason::key_spent);
      return {};
    }
    Workspace workspace(runtime);
    const std::string message =
        std::string(kHandshakePadding, ' ') + std::string(kServerContext) + std::string(32, '\0');
    std::vector<uint8_t> signature(key.signature_bytes());
    keyring.signer(key)->sign(workspace, {.content = bytes_of(message)}, signature);
    return {};
  } catch (const Error& error) {
    return {options.key + " cannot sign: " + error.message(), remedy_for(error.reason(), service),
            ""};
  }
}

}  // namespace

int run_info(const InfoOptions& options) {
  const ConfigFile file = ConfigFile::read();
  Report report(options.json);
  report.line("Hashgrove " HASHGROVE_VERSION, "version", HASHGROVE_VERSION);
  Settings settings;
  std::string settings_problem;
  try {
    settings = load_settings();
  } catch (const Error& error) {
    settings_problem = error.message();
  }
  {
    Engine engine(settings);
    show_cpu(report, engine);
    show_gpus(report, settings, engine);
  }
  const ServiceState service = show_service(report, settings);
  report.section("Settings");
  if (settings_problem.empty()) {
    for (const auto& [name, value] : settings.describe()) report.row(name, value);
    report.row("key store", open_key_store(settings)->location());
  } else {
    report.row("error", settings_problem);
  }

  Verdict verdict = probe(file);
  const bool wants_service =
      !settings.backend && !settings.masking && !settings.service.empty() && service.takes_seeds;
  const bool fell_back = wants_service && verdict.place == "cpu";
  if (fell_back) {
    verdict = {"the CPU signs in the service's place" +
                   (service.problem.empty() ? "" : ": " + service.problem),
               service.remedy, ""};
  }
  bool partly = fell_back;
  for (const bool of_key : {true, false}) {
    if (!verdict.problem.empty() || (of_key && options.key.empty())) continue;
    const Verdict further =
        of_key ? probe_key(options, settings, service) : probe_handshake(settings);
    partly = !further.problem.empty();
    if (partly) verdict = further;
  }
  report.section("OpenSSL");
  report.row("library", OpenSSL_version(OPENSSL_VERSION));
  report.row("configuration",
             file.path + (file.program.empty() ? "" : ", for " + file.program + " alone"));
  report.row("TLS", tls_support(settings));
  report.end_section();
  const bool signs = verdict.problem.empty();
  const std::string answer = signs    ? "yes, on the " + verdict.place + " back end"
                             : partly ? "not as configured"
                                      : "no";
  report.line("\nOpenSSL signs through Hashgrove: " + answer, "signs", signs);
  if (signs) {
    report.line("", "backend", verdict.place);
  } else {
    report.row("why", verdict.problem);
    report.row("to mend it", verdict.remedy);
  }
  report.finish();
  if (!settings_problem.empty()) return kExitError;
  return options.check && !verdict.problem.empty() ? kExitNegative : 0;
}

}  // namespace hashgrove::cli
