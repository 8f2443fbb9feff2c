// Waiting for a task: by pausing inside an OpenSSL async job, and by blocking elsewhere.
#pragma once

#include "provider/openssl/key_object.h"

namespace hashgrove::provider {

// Throws if the task fails. A bad signature is no failure; the task's status shows it.
void run_task(ProviderContext& provider, Task& task);

// Only if it is asked for, since it looks at the service. See host_hooks.h.
void answer_handshake_problem(const KeyObject& key, OSSL_PARAM params[]);

inline TaskRunner task_runner(ProviderContext& provider) {
  return [&provider](Task& task) { run_task(provider, task); };
}

// The same for HASHGROVE_PROBLEM_FOR_USER.
void answer_user_problem(const KeyObject& key, OSSL_PARAM params[]);

}  // namespace hashgrove::provider
