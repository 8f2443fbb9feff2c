// hashgrove info.

#include <openssl/crypto.h>

#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cpu/core/contract/latch.h"
#include "cpu/threads/machine.h"
#include "provider/cli/commands.h"
#include "provider/cli/setup/probe.h"
#include "provider/signing/runtime.h"
#include "provider/wire/conversation.h"

namespace hashgrove::cli {
namespace {

void row(const std::string& label, const std::string& value) {
  std::cout << "  " << std::left << std::setw(16) << label << value << '\n';
}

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

void show_cpu(Engine& engine) {
  std::string names;
  for (const std::string_view name : cpu::supported_isas()) names += std::string(name) + " ";
  const auto describe = [](const cpu::UnitPair& units) {
    return std::string(units.bulk->name()) + " (serial steps: " + units.serial->name() + ")";
  };
  std::cout << "CPU\n";
  row("available", names);
  row("SHA-256", describe(engine.cpu().isa().sha256));
  row("SHA-512", describe(engine.cpu().isa().sha512));
  row("Keccak", describe(engine.cpu().isa().keccak));
  row("threads", std::to_string(engine.cpu().pool().threads()) + " of " +
                     std::to_string(cpu::allowed_cpus()) + " allowed");
  row("self-test", health(engine.cpu()));
}

void show_gpus(const Settings& settings, Engine& engine) {
  std::cout << "GPU\n";
  const GpuSurvey survey = survey_gpus(settings);
  Profile profile;
  if (survey.problem) {
    row("none", survey.problem.text);
  } else {
    for (const GpuInfo& gpu : survey.devices) {
      row("device " + std::to_string(gpu.number),
          std::string(gpu.name) + ", sm_" + std::to_string(10 * gpu.major + gpu.minor) + ", " +
              std::to_string(gpu.multiprocessors) + " multiprocessors, " +
              std::to_string(gpu.memory_bytes >> 20) + " MiB");
    }
    row("self-test", health(engine.gpu()));
    for (size_t i = 0; i < survey.devices.size(); ++i) {
      if (const char* problem = engine.gpu().card_problem(i))
        row("device " + std::to_string(survey.devices[i].number),
            std::string("out of service: ") + problem);
    }
    profile = Profile::defaults(survey.devices, engine.cpu().pool().threads());
  }
  row("profile", load_profile(profile_path(settings), profile));
}

struct ServiceState {
  std::string problem;
  bool takes_seeds = true;
};

ServiceState show_service(const Settings& settings) {
  if (settings.service.empty()) return {};
  std::cout << "Service\n";
  try {
    const ServiceStatus status = query_service_status({settings.service, settings.service_users});
    row("state", "answers on " + settings.service);
    row("its GPU", nlohmann::json::parse(status.json).value("cuda", ""));
    if (!status.direct)
      row("signs with", std::string("held keys only: ") + protocol::kNoSeeds.text);
    return {"", status.direct};
  } catch (const Error& error) {
    row("state", error.what());
    return {error.what()};
  }
}

std::string tls_support(const Settings& settings) {
  if (OPENSSL_version_major() == 3 && OPENSSL_version_minor() < 2)
    return "no: an SLH-DSA key in TLS needs OpenSSL 3.2 or later";
  return settings.tls_sigalgs.none() ? "no: tls_sigalgs is none" : "yes, in TLS 1.3";
}

}  // namespace

int run_info(bool check) {
  const ConfigFile file = ConfigFile::read();
  std::cout << "Hashgrove " HASHGROVE_VERSION "\n";
  Settings settings;
  std::string settings_problem;
  try {
    settings = load_settings();
  } catch (const Error& error) {
    settings_problem = error.message();
  }
  {
    Engine engine(settings);
    show_cpu(engine);
    show_gpus(settings, engine);
  }
  const ServiceState service = show_service(settings);
  std::cout << "Settings\n";
  if (settings_problem.empty()) {
    for (const auto& [name, value] : settings.describe())
      row(name, value.empty() ? "(not set)" : value);
  } else {
    row("error", settings_problem);
  }

  Verdict verdict = probe(file);
  const bool wants_service =
      !settings.backend && !settings.masking && !settings.service.empty() && service.takes_seeds;
  const bool fell_back = wants_service && verdict.place == "cpu";
  if (fell_back) {
    verdict = {"the CPU signs in the service's place" +
                   (service.problem.empty() ? "" : ": " + service.problem),
               "start the service, and have it allow this user", ""};
  }
  std::cout << "OpenSSL\n";
  row("library", OpenSSL_version(OPENSSL_VERSION));
  row("configuration",
      file.path + (file.program.empty() ? "" : ", for " + file.program + " alone"));
  row("TLS", tls_support(settings));
  if (verdict.problem.empty()) {
    std::cout << "\nOpenSSL signs through Hashgrove: yes, on the " << verdict.place
              << " back end\n";
  } else {
    std::cout << "\nOpenSSL signs through Hashgrove: "
              << (fell_back ? "not as configured\n" : "no\n");
    row("why", verdict.problem);
    row("to mend it", verdict.remedy);
  }
  if (!settings_problem.empty()) return kExitError;
  return check && !verdict.problem.empty() ? kExitNegative : 0;
}

}  // namespace hashgrove::cli
