// OpenSSL 4.0, if built with enable-lms, gives its LMS the identifier of HSS. The two are then one
// algorithm, and its callers reach us with bare keys and signatures: those of HSS with one level,
// less the first four bytes. Only on such a host does HSS take these too, and give a bare `pub`.
#pragma once

#include "provider/openssl/operations.h"

namespace hashgrove::provider {

bool host_has_lms(const ProviderContext& provider);

// For the key management or the signature of HSS.
Dispatch with_bare_lms(int operation, Dispatch table);

}  // namespace hashgrove::provider
