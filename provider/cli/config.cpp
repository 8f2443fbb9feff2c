// hashgrove config.

#include <iostream>

#include "provider/cli/commands.h"
#include "provider/cli/private_library.h"

namespace hashgrove::cli {
namespace {

// In openssl.cnf, `$` expands, `#` starts a comment, and quotes and backslashes escape.
std::string quoted(const std::string& value) {
  const bool plain = value.find_first_of("$#\"'`\\\n\r\t") == std::string::npos &&
                     !value.starts_with(' ') && !value.ends_with(' ');
  if (plain) return value;
  std::string text = "\"";
  for (const char c : value) {
    if (c == '\n' || c == '\r') {
      text += c == '\n' ? R"("\n")" : R"("\r")";
    } else {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
  }
  return text + '"';
}

constexpr const char* kHead = R"(# Use this file with: export OPENSSL_CONF=/path/to/this/file
openssl_conf = openssl_init
# Report a provider that does not load, which OpenSSL would otherwise pass over.
config_diagnostics = 1

[openssl_init]
providers = provider_sect
alg_section = algorithm_sect

[provider_sect]
default = default_sect
hashgrove = hashgrove_sect

[algorithm_sect]
# From OpenSSL 3.5 the default provider has SLH-DSA too. Keep the question mark.
default_properties = ?provider=hashgrove

[default_sect]
activate = 1

# What `openssl req` expects of a configuration.
[req]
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
  std::cout << kHead << "module = " << quoted(module) << "\nactivate = 1\n";
  for (const auto& [name, value] : settings) std::cout << name << " = " << quoted(value) << '\n';
  return 0;
}

}  // namespace hashgrove::cli
