// All that a front end needs: the settings, libcrypto's primitives, the keys and the engine.
#pragma once

#include "cpu/tall/path_cache.h"
#include "provider/engine/engine.h"
#include "provider/engine/job_preparer.h"
#include "provider/signing/index_queue.h"
#include "provider/signing/keyring.h"

namespace hashgrove {

class Runtime {
 public:
  Runtime(Settings settings, OSSL_LIB_CTX* library);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  const Settings& settings() const { return settings_; }
  Primitives& primitives() { return primitives_; }
  JobPreparer preparer() { return {primitives_, settings_.masking, settings_.fault_check}; }

  Keyring& keyring() { return keyring_; }

  // Made on first use, and again in a forked child.
  Engine& engine() { return incarnation().engine; }
  IndexQueue& indices() { return incarnation().indices; }
  tall::PathCache& paths() { return incarnation().paths; }

 private:
  struct Incarnation {
    uint64_t forks;
    Engine engine;
    // A child has none of its parent's threads, and their locks may be held, so that engine is
    // left as it is.
    Incarnation* abandoned;
    IndexQueue indices{};
    tall::PathCache paths{};
  };
  Incarnation& incarnation();

  const Settings settings_;
  Primitives primitives_;
  std::atomic<Incarnation*> current_{nullptr};
  Keyring keyring_;
};

}  // namespace hashgrove
