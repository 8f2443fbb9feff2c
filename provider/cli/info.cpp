// hashgrove info.

#include <openssl/conf.h>

#include <filesystem>
#include <iomanip>
#include <iostream>

#include "cpu/core/contract/latch.h"
#include "cpu/threads/machine.h"
#include "provider/cli/commands.h"
#include "provider/cli/private_library.h"
#include "provider/config/config_file.h"
#include "provider/engine/runtime.h"

namespace hashgrove::cli {
namespace {

constexpr const char* kProbeAlgorithm = "SLH-DSA-SHAKE-128f";  // allowed under every setting
constexpr const char* kUseGeneratedConfig =
    "hashgrove config > hashgrove.cnf && export OPENSSL_CONF=\"$PWD/hashgrove.cnf\"";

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
    return std::string(units.bulk->name) + " (serial steps: " + units.serial->name + ")";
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
  if (survey.problem != nullptr) {
    row("none", survey.problem);
  } else {
    for (const GpuInfo& gpu : survey.devices) {
      row("device " + std::to_string(gpu.number),
          std::string(gpu.name) + ", sm_" + std::to_string(10 * gpu.major + gpu.minor) + ", " +
              std::to_string(gpu.multiprocessors) + " multiprocessors, " +
              std::to_string(gpu.memory_bytes >> 20) + " MiB");
    }
    row("self-test", health(engine.gpu()));
    profile = Profile::defaults(survey.devices, engine.cpu().pool().threads());
  }
  row("profile", load_profile(profile_path(settings), profile));
}

void show_service(const Settings& settings) {
  if (settings.service.empty()) return;
  std::cout << "Service\n";
  try {
    query_service_status(settings.service, settings.service_users);
    row("state", "answers on " + settings.service);
  } catch (const Error& error) {
    row("state", error.what());
  }
}

struct Verdict {
  std::string problem;  // empty if OpenSSL signs through us
  std::string remedy;
  std::string place;
};

Verdict explain_absence(const ConfigFile& file, const std::string& load_errors) {
  if (!file.problem.empty()) return {file.path + " " + file.problem, kUseGeneratedConfig, ""};
  if (!file.activated)
    return {"the provider is not activated", "add 'activate = 1' to its section of " + file.path,
            ""};
  const std::string remedy = "set 'module = " + provider_module_path() + "' in " + file.path;
  if (std::error_code ignored;
      file.module.starts_with('/') && !std::filesystem::exists(file.module, ignored)) {
    return {"the module " + file.module + " does not exist", remedy, ""};
  }
  return {"the module does not load" + (load_errors.empty() ? "" : ": " + load_errors), remedy, ""};
}

// Signs as any program would, and asks the provider's counters who did it.
Verdict probe(const ConfigFile& file) {
  OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, nullptr);
  const std::string load_errors = openssl_errors();
  if (OSSL_PROVIDER_available(nullptr, "hashgrove") == 0) return explain_absence(file, load_errors);
  const Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload> provider(
      OSSL_PROVIDER_load(nullptr, "hashgrove"));
  if (!Owned<EVP_MD, EVP_MD_free>(EVP_MD_fetch(nullptr, "SHA256", nullptr))) {
    return {"OpenSSL's other algorithms are not available",
            "activate the default provider too, and keep the question mark in 'default_properties "
            "= ?provider=hashgrove'",
            ""};
  }

  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> generator(
      EVP_PKEY_CTX_new_from_name(nullptr, kProbeAlgorithm, nullptr));
  EVP_PKEY* generated = nullptr;
  const bool has_key = generator && EVP_PKEY_keygen_init(generator.get()) > 0 &&
                       EVP_PKEY_generate(generator.get(), &generated) > 0;
  const PKey key(generated);
  const DigestContext signer(EVP_MD_CTX_new());
  std::vector<uint8_t> signature(find_set(kProbeAlgorithm)->signature_bytes());
  size_t size = signature.size();
  if (!has_key ||
      EVP_DigestSignInit_ex(signer.get(), nullptr, nullptr, nullptr, nullptr, key.get(), nullptr) <=
          0 ||
      EVP_DigestSign(signer.get(), signature.data(), &size, nullptr, 0) <= 0) {
    return {"signing fails: " + openssl_errors(),
            "correct that cause, or the setting that it names", ""};
  }
  for (const char* place : kPlaceNames) {
    if (provider_counter(provider.get(), (place + std::string("-sign")).c_str()) != 0)
      return {"", "", place};
  }
  return {"another provider signs in Hashgrove's place",
          "add 'default_properties = ?provider=hashgrove' to the alg_section of " + file.path +
              ", as `hashgrove config` does",
          ""};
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
  show_service(settings);
  std::cout << "Settings\n";
  if (settings_problem.empty()) {
    for (const auto& [name, value] : settings.describe())
      row(name, value.empty() ? "(not set)" : value);
  } else {
    row("error", settings_problem);
  }

  const Verdict verdict = probe(file);
  std::cout << "OpenSSL\n";
  row("library", OpenSSL_version(OPENSSL_VERSION));
  row("configuration", file.path);
  if (verdict.problem.empty()) {
    std::cout << "\nOpenSSL signs through Hashgrove: yes, on the " << verdict.place
              << " back end\n";
  } else {
    std::cout << "\nOpenSSL signs through Hashgrove: no\n";
    row("why", verdict.problem);
    row("to mend it", verdict.remedy);
  }
  if (!settings_problem.empty()) return kExitError;
  return check && !verdict.problem.empty() ? kExitNegative : 0;
}

}  // namespace hashgrove::cli
