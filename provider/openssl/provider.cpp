// The provider's entry point and its own parameters.

#include <openssl/core_names.h>
#include <strings.h>

#include <algorithm>

#include "provider/openssl/catalogue.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

constexpr const char* kSettingsProblem = "settings-problem";
constexpr const char* kCudaState = "cuda-state";

// Made on first use, since most programs that load the provider never use it.
template <class Value>
class Lazy {
 public:
  ~Lazy() { delete value_.load(); }

  template <class... Arguments>
  const Value& get(const Arguments&... arguments) {
    const Value* known = value_.load(std::memory_order_acquire);
    if (known != nullptr) return *known;
    auto made = std::make_unique<const Value>(arguments...);
    return value_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
  }

 private:
  std::atomic<const Value*> value_{nullptr};
};

struct Gettable {
  Gettable() {
    for (const char* name : {OSSL_PROV_PARAM_NAME, OSSL_PROV_PARAM_VERSION,
                             OSSL_PROV_PARAM_BUILDINFO, kSettingsProblem, kCudaState}) {
      params.push_back(OSSL_PARAM_utf8_ptr(name, nullptr, 0));
    }
    params.push_back(OSSL_PARAM_int(OSSL_PROV_PARAM_STATUS, nullptr));
    for (const auto& [name, count] : counters)
      params.push_back(OSSL_PARAM_uint64(name.c_str(), nullptr));
    params.push_back(OSSL_PARAM_END);
  }

  NamedCounts counters = Engine::name_counters({}, {});
  std::vector<OSSL_PARAM> params;
};

struct Provider : ProviderContext {
  using ProviderContext::ProviderContext;
  static Provider& from(void* provctx) {
    return static_cast<Provider&>(ProviderContext::from(provctx));
  }

  Lazy<Catalogue> catalogues[Catalogue::kOperations.size()];
  Lazy<Gettable> gettable;
  std::vector<OSSL_ITEM> reasons;
};

void teardown(void* provctx) { destroy<Provider>(&Provider::from(provctx)); }

const OSSL_ALGORITHM* query_operation(void* provctx, int operation, int* no_cache) {
  Provider& provider = Provider::from(provctx);
  const auto& operations = Catalogue::kOperations;
  const size_t index = std::ranges::find(operations, operation) - operations.begin();
  *no_cache = 0;
  if (index == operations.size()) return nullptr;
  const OSSL_ALGORITHM* algorithms = provider.guard(
      [&] { return provider.catalogues[index].get(operation, provider).algorithms(); });
  *no_cache = algorithms == nullptr;  // so that OpenSSL asks again after a failure
  return algorithms;
}

const OSSL_PARAM* gettable_provider_params(void* provctx) {
  Provider& provider = Provider::from(provctx);
  return provider.guard([&] { return provider.gettable.get().params.data(); });
}

const OSSL_ITEM* reason_strings(void* provctx) { return Provider::from(provctx).reasons.data(); }

int get_provider_params(void* provctx, OSSL_PARAM params[]) {
  Provider& provider = Provider::from(provctx);
  return provider.guard([&] {
    const bool usable = provider.settings_problem().empty();
    answer(params, OSSL_PROV_PARAM_NAME, "Hashgrove SLH-DSA Provider");
    answer(params, OSSL_PROV_PARAM_VERSION, HASHGROVE_VERSION);
    answer(params, OSSL_PROV_PARAM_BUILDINFO, "for " OPENSSL_VERSION_TEXT);
    answer(params, OSSL_PROV_PARAM_STATUS, uint64_t{usable});
    answer(params, kSettingsProblem, provider.settings_problem().c_str());
    if (!usable) return 1;
    Engine& engine = provider.runtime().engine();
    answer(params, kCudaState, engine.gpu().describe());
    for (const auto& [name, count] : engine.named_counters()) answer(params, name.c_str(), count);
    return 1;
  });
}

int get_capabilities(void* provctx, const char* capability, OSSL_CALLBACK* callback,
                     void* argument) {
  if (strcasecmp(capability, "TLS-SIGALG") != 0) return 1;
  const Provider& provider = Provider::from(provctx);
  return provider.guard(
      [&] { return describe_tls_schemes(provider.settings(), callback, argument); });
}

ProviderContext* create(const OSSL_CORE_HANDLE* handle, const OSSL_DISPATCH* core) {
  auto provider = std::make_unique<Provider>(handle, core);
  for (size_t index = 0; index < Algorithm::kCount; ++index) provider->register_object({index});
  for (int code = 1; code <= kReasonCount; ++code) {
    provider->reasons.push_back(
        {static_cast<unsigned>(code), const_cast<char*>(reason_text(static_cast<Reason>(code)))});
  }
  provider->reasons.push_back({});
  return provider.release();
}

const OSSL_DISPATCH kProviderDispatch[] = {
    entry<OSSL_FUNC_provider_teardown_fn>(OSSL_FUNC_PROVIDER_TEARDOWN, teardown),
    entry<OSSL_FUNC_provider_query_operation_fn>(OSSL_FUNC_PROVIDER_QUERY_OPERATION,
                                                 query_operation),
    entry<OSSL_FUNC_provider_gettable_params_fn>(OSSL_FUNC_PROVIDER_GETTABLE_PARAMS,
                                                 gettable_provider_params),
    entry<OSSL_FUNC_provider_get_params_fn>(OSSL_FUNC_PROVIDER_GET_PARAMS, get_provider_params),
    entry<OSSL_FUNC_provider_get_reason_strings_fn>(OSSL_FUNC_PROVIDER_GET_REASON_STRINGS,
                                                    reason_strings),
    entry<OSSL_FUNC_provider_get_capabilities_fn>(OSSL_FUNC_PROVIDER_GET_CAPABILITIES,
                                                  get_capabilities),
    {}};

}  // namespace
}  // namespace hashgrove::provider

extern "C" [[gnu::visibility("default")]] int OSSL_provider_init(const OSSL_CORE_HANDLE* handle,
                                                                 const OSSL_DISPATCH* in,
                                                                 const OSSL_DISPATCH** out,
                                                                 void** provctx) {
  const hashgrove::NoCancellation no_cancellation;
  try {
    *provctx = hashgrove::provider::create(handle, in);
    *out = hashgrove::provider::kProviderDispatch;
    return 1;
  } catch (const std::exception&) {
    return 0;
  }
}
