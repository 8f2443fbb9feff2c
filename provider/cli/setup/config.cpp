// hashgrove config.

#include <iostream>

#include "provider/cli/commands.h"
#include "provider/cli/common/private_library.h"
#include "provider/config/config_file.h"

namespace hashgrove::cli {
namespace {

constexpr const char* kHead = R"(# Use this file with: export OPENSSL_CONF=/path/to/this/file
openssl_conf = openssl_init
# Stop at an error in this file. OpenSSL passes over a missing module even so, and
# `hashgrove info --check` finds that.
config_diagnostics = 1
# What `openssl x509` adds to a certificate from OpenSSL 4.0 on.
extensions = default_skid_akid

[openssl_init]
providers = provider_sect
alg_section = algorithm_sect

[provider_sect]
default = default_sect
hashgrove = hashgrove_sect

[algorithm_sect]
# From OpenSSL 3.5 the default provider has SLH-DSA too. Keep the question marks. The second
# clause is for programs that have a query on `provider` of their own, as stunnel does.
default_properties = ?provider=hashgrove,?hashgrove.preferred=yes

[default_sect]
activate = 1

[default_skid_akid]
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid,issuer

# What `openssl req` and PHP expect of a configuration.
[req]
default_bits = 2048
distinguished_name = req_distinguished_name
x509_extensions = v3_ca

[req_distinguished_name]
commonName = Common Name

[v3_ca]
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid:always,issuer
basicConstraints = critical,CA:true

[hashgrove_sect]
)";

}  // namespace

int run_config(const NamedValues& settings) {
  Settings checked;
  checked.set_all(settings);
  checked.check();
  const std::string module = provider_module_path();
  std::cout << kHead << "module = " << quote_for_config(module) << "\nactivate = 1\n";
  for (const auto& [name, value] : settings)
    std::cout << name << " = " << quote_for_config(value) << '\n';
  std::cout << "\n# Back to the unnamed section, for a file that includes this one.\n[default]\n"
            << kEndOfConfig << " = 1\n";
  return 0;
}

}  // namespace hashgrove::cli
