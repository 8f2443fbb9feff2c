// Waiting for a task: by pausing inside an OpenSSL async job, and by blocking elsewhere.
#pragma once

#include "provider/openssl/provider_context.h"

namespace hashgrove::provider {

// Throws if the task fails. A bad signature is no failure; the task's status shows it.
void run_task(ProviderContext& provider, Task& task);

}  // namespace hashgrove::provider
