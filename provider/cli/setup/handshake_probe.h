// Finds out whether a TLS handshake with an SLH-DSA key works under the loaded configuration.
#pragma once

#include "provider/cli/setup/probe.h"

namespace hashgrove::cli {

// After probe(). It finds no problem where this OpenSSL or the settings leave TLS out.
Verdict probe_handshake(const Settings& settings);

}  // namespace hashgrove::cli
