// Signing with a key that the service holds.
#pragma once

#include "provider/engine/task.h"
#include "provider/keys/key_id.h"
#include "provider/signing/tall_keys.h"

namespace hashgrove {

class Runtime;

// Makes a task of a FIPS 205 key's signature, as JobPreparer::sign() does. False if M' is too long
// for one request.
bool prepare_remote(const Settings& settings, const KeyId& key, const Params& params,
                    const Message& message, bool deterministic, Task& task, uint8_t* signature);

// For any key and a message of any length. It blocks, and throws the service's Error. The
// service does not say how far it is, so `progress` is always given 0.
void sign_remote(Runtime& runtime, const KeyId& key, const Message& message, bool deterministic,
                 std::span<uint8_t> signature, const TallProgress& progress);

}  // namespace hashgrove
