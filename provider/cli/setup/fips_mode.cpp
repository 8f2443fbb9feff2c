#include "provider/cli/setup/fips_mode.h"

#include <openssl/conf.h>
#include <openssl/evp.h>

#include <fstream>

#include "provider/base/error.h"
#include "provider/base/handles.h"

namespace hashgrove::cli {

bool kernel_is_in_fips_mode() {
  int flag = 0;
  std::ifstream("/proc/sys/crypto/fips_enabled") >> flag;
  return flag != 0;
}

bool turns_fips_mode_on(const std::string& text, const std::string& program) {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  const Owned<CONF, NCONF_free> conf(require(NCONF_new(nullptr), "reading openssl.cnf"));
  const Owned<BIO, BIO_free> source(
      require(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), "reading openssl.cnf"));
  if (NCONF_load_bio(conf.get(), source.get(), nullptr) > 0) {
    // The mode is meant to be on even while the FIPS provider fails to load.
    CONF_modules_load(conf.get(), program.empty() ? nullptr : program.c_str(),
                      CONF_MFLAGS_DEFAULT_SECTION | CONF_MFLAGS_IGNORE_ERRORS);
  }
  return EVP_default_properties_is_fips_enabled(nullptr) != 0;
}

}  // namespace hashgrove::cli
