// Making keys.

#include <openssl/core_names.h>

#include "provider/openssl/async_wait.h"
#include "provider/openssl/key_object.h"
#include "provider/openssl/operations.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

constexpr const char* kSeed = "seed";

const OSSL_PARAM kGenerationParams[] = {
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_PROPERTIES, nullptr, 0),
    OSSL_PARAM_octet_string(kSeed, nullptr, 0), OSSL_PARAM_utf8_string(kSet, nullptr, 0),
    OSSL_PARAM_END};

// As OpenSSL reports the search for primes, which its commands show as dots and a line's end.
bool report_progress(OSSL_CALLBACK* callback, void* argument, double done) {
  int stage = done < 1 ? 0 : 3;
  int percent = static_cast<int>(100 * done);
  const OSSL_PARAM params[] = {OSSL_PARAM_construct_int(OSSL_GEN_PARAM_POTENTIAL, &stage),
                               OSSL_PARAM_construct_int(OSSL_GEN_PARAM_ITERATION, &percent),
                               OSSL_PARAM_END};
  return callback == nullptr || callback(params, argument) != 0;
}

class Generation {
 public:
  Generation(ProviderContext& provider, Algorithm algorithm, int selection)
      : provider_(provider), algorithm_(algorithm), selection_(selection) {
    if (algorithm.tall() && algorithm.scheme() == Scheme::slh_dsa)
      set_ = find_tall_set(algorithm.name());
  }

  ProviderContext& provider() const { return provider_; }

  void set_params(const OSSL_PARAM params[]) {
    rejections_.set(params, [&] {
      // Accepted for stock OpenSSL's sake: the trees' hashes are not fetched from a provider.
      find_text(params, OSSL_PKEY_PARAM_PROPERTIES);
      if (const std::optional<std::string> name = find_text(params, kSet)) choose_set(*name);
      if (const std::optional<Bytes> seed = find_bytes(params, kSeed)) {
        check_seed(*seed);
        seed_ = SecureBytes(seed->begin(), seed->end());
      }
    });
  }

  std::unique_ptr<KeyObject> generate(OSSL_CALLBACK* callback, void* argument) const {
    rejections_.check();
    Keyring& keyring = provider_.runtime().keyring();
    if (algorithm_.tall() && (selection_ & OSSL_KEYMGMT_SELECT_KEYPAIR) == 0)
      throw Error(Reason::invalid_parameter, algorithm_.name() + " has no parameters to generate");
    if (algorithm_.tall() && !set_) refuse_set("no set is given");
    auto object = std::make_unique<KeyObject>(KeyObject{provider_, algorithm_});
    const auto progress = [&](double done) { return report_progress(callback, argument, done); };
    object->contents = keyring.make({.kind = {algorithm_, set_},
                                     .seed = seed_,
                                     .progress = std::cref(progress),
                                     .run = task_runner(provider_)});
    return object;
  }

 private:
  [[noreturn]] void refuse_set(const std::string& problem) const {
    const Scheme scheme = algorithm_.scheme();
    throw Error(Reason::invalid_parameter,
                scheme == Scheme::xmss_mt ? "XMSSMT only verifies, so no key of it can be made"
                : scheme == Scheme::xmss  ? problem + "; name one such as set:XMSS-SHA2_20_256"
                : scheme == Scheme::hss
                    ? problem + "; name one such as set:LMS_SHA256_M24_H20/LMOTS_SHA256_N24_W4"
                    : problem);
  }

  void choose_set(const std::string& name) {
    const std::optional<TallSet> set = find_tall_set(name);
    if (!set || Algorithm::of(*set) != algorithm_)
      refuse_set(algorithm_.name() + " has no set '" + name + "'");
    set_ = set;
  }

  // The keyring checks a seed that came before its set.
  void check_seed(Bytes seed) const {
    if (seed.empty() || (algorithm_.tall() && !set_)) return;
    const size_t expected = set_ ? set_->seed_bytes() : algorithm_.params().seed_bytes();
    if (seed.size() != expected)
      throw Error(Reason::invalid_parameter,
                  "seed must have " + std::to_string(expected) + " bytes");
  }

  ProviderContext& provider_;
  Algorithm algorithm_;
  int selection_;
  std::optional<TallSet> set_;
  SecureBytes seed_;  // empty for a fresh one
  Rejections rejections_{kGenerationParams};
};

int set_generation_params(void* object, const OSSL_PARAM params[]) {
  auto& generation = *static_cast<Generation*>(object);
  return generation.provider().guard([&] {
    generation.set_params(params);
    return 1;
  });
}

const OSSL_PARAM* settable_generation_params(void*, void*) { return kGenerationParams; }

void* start(ProviderContext& provider, Algorithm algorithm, int selection,
            const OSSL_PARAM params[]) {
  return provider.guard([&] {
    auto generation = std::make_unique<Generation>(provider, algorithm, selection);
    generation->set_params(params);
    return generation.release();
  });
}

template <size_t Index>
struct Start {
  static void* call(void* provctx, int selection, const OSSL_PARAM params[]) {
    return start(ProviderContext::from(provctx), {Index}, selection, params);
  }
};

void* generate(void* object, OSSL_CALLBACK* callback, void* argument) {
  const auto& generation = *static_cast<Generation*>(object);
  return generation.provider().guard(
      [&] { return generation.generate(callback, argument).release(); });
}

}  // namespace

Dispatch generation_dispatch(Algorithm algorithm) {
  return {
      entry<OSSL_FUNC_keymgmt_gen_init_fn>(OSSL_FUNC_KEYMGMT_GEN_INIT, bound_to<Start>(algorithm)),
      entry<OSSL_FUNC_keymgmt_gen_set_params_fn>(OSSL_FUNC_KEYMGMT_GEN_SET_PARAMS,
                                                 set_generation_params),
      entry<OSSL_FUNC_keymgmt_gen_settable_params_fn>(OSSL_FUNC_KEYMGMT_GEN_SETTABLE_PARAMS,
                                                      settable_generation_params),
      entry<OSSL_FUNC_keymgmt_gen_fn>(OSSL_FUNC_KEYMGMT_GEN, generate),
      entry<OSSL_FUNC_keymgmt_gen_cleanup_fn>(OSSL_FUNC_KEYMGMT_GEN_CLEANUP, destroy<Generation>)};
}

}  // namespace hashgrove::provider
