#include "provider/cli/setup/probe.h"

#include <openssl/conf.h>

#include <filesystem>

#include "provider/base/algorithm.h"
#include "provider/base/error.h"
#include "provider/cli/common/private_library.h"

namespace hashgrove::cli {
namespace {

constexpr const char* kProbeAlgorithm = "SLH-DSA-SHAKE-128f";  // allowed under every setting
constexpr const char* kEnableIt =
    "hashgrove enable; or, for this shell alone: hashgrove config > hashgrove.cnf && export "
    "OPENSSL_CONF=\"$PWD/hashgrove.cnf\"";

bool load_configuration(const ConfigFile& file) {
  const Owned<OPENSSL_INIT_SETTINGS, OPENSSL_INIT_free> settings(
      require(OPENSSL_INIT_new(), "starting OpenSSL"));
  if (!file.program.empty()) OPENSSL_INIT_set_config_appname(settings.get(), file.program.c_str());
  OPENSSL_INIT_set_config_file_flags(settings.get(), CONF_MFLAGS_IGNORE_MISSING_FILE);
  return OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, settings.get()) == 1;
}

Verdict explain_absence(const ConfigFile& file, const std::string& load_errors) {
  if (!file.problem.empty()) return {file.path + " " + file.problem, kEnableIt, ""};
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

}  // namespace

// Signs as any program would, and asks the provider's counters who did it.
Verdict probe(const ConfigFile& file) {
  const bool loaded = load_configuration(file);
  const std::string load_errors = openssl_errors();
  if (OSSL_PROVIDER_available(nullptr, "hashgrove") == 0) return explain_absence(file, load_errors);
  if (!loaded) return {file.path + " does not load: " + load_errors, "correct that cause", ""};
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

}  // namespace hashgrove::cli
