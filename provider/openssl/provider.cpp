// The provider's entry point, its catalogue of algorithms, and its own parameters.

#include <openssl/core_names.h>
#include <strings.h>

#include <deque>
#include <map>

#include "provider/openssl/operations.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

class Catalogue {
 public:
  Catalogue() {
    for (size_t index = 0; index < Algorithm::kFips205Count; ++index) add_algorithm({index});
    add_entry(OSSL_OP_DECODER, "DER", ",input=der", screening_dispatch(false));
    add_entry(OSSL_OP_DECODER, "DER", ",input=pem", screening_dispatch(true));
    for (auto& [operation, algorithms] : operations_) algorithms.push_back({});
  }

  const OSSL_ALGORITHM* find(int operation) const {
    const auto found = operations_.find(operation);
    return found == operations_.end() ? nullptr : found->second.data();
  }

 private:
  void add_entry(int operation, const char* names, const std::string& properties, Dispatch table) {
    table.push_back({});
    operations_[operation].push_back({names, keep("provider=hashgrove" + properties),
                                      tables_.emplace_back(std::move(table)).data(),
                                      "Hashgrove SLH-DSA"});
  }

  void add_algorithm(Algorithm algorithm) {
    const char* names =
        keep(algorithm.name() + ":" + algorithm.asn1_name() + ":" + algorithm.dotted_oid());
    const auto add = [&](int operation, const std::string& properties, Dispatch table) {
      add_entry(operation, names, properties, std::move(table));
    };
    add(OSSL_OP_KEYMGMT, "", keymgmt_dispatch(algorithm));
    add(OSSL_OP_SIGNATURE, "", signature_dispatch(algorithm));
    for (const auto& [structure, name] :
         {std::pair(Structure::private_key, "PrivateKeyInfo"),
          std::pair(Structure::encrypted_private_key, "EncryptedPrivateKeyInfo"),
          std::pair(Structure::public_key, "SubjectPublicKeyInfo")}) {
      const std::string suffix = std::string(",structure=") + name;
      add(OSSL_OP_ENCODER, ",output=der" + suffix, encoder_dispatch(algorithm, structure, false));
      add(OSSL_OP_ENCODER, ",output=pem" + suffix, encoder_dispatch(algorithm, structure, true));
      if (structure != Structure::encrypted_private_key) {
        add(OSSL_OP_DECODER, ",input=der" + suffix, decoder_dispatch(algorithm, structure));
      }
    }
    add(OSSL_OP_ENCODER, ",output=text", encoder_dispatch(algorithm, Structure::text, false));
  }

  const char* keep(std::string text) { return strings_.emplace_back(std::move(text)).c_str(); }

  std::deque<std::string> strings_;
  std::deque<Dispatch> tables_;
  std::map<int, std::vector<OSSL_ALGORITHM>> operations_;
};

struct Provider : ProviderContext {
  using ProviderContext::ProviderContext;
  static Provider& from(void* provctx) {
    return static_cast<Provider&>(ProviderContext::from(provctx));
  }

  Catalogue catalogue;
  std::vector<OSSL_PARAM> gettable;
  std::vector<OSSL_ITEM> reasons;
  NamedCounts counter_names = Engine::name_counters({}, {});
};

constexpr const char* kSettingsProblem = "settings-problem";
constexpr const char* kCudaState = "cuda-state";

void teardown(void* provctx) { delete &Provider::from(provctx); }

const OSSL_ALGORITHM* query_operation(void* provctx, int operation, int* no_cache) {
  *no_cache = 0;
  return Provider::from(provctx).catalogue.find(operation);
}

const OSSL_PARAM* gettable_params(void* provctx) { return Provider::from(provctx).gettable.data(); }

const OSSL_ITEM* reason_strings(void* provctx) { return Provider::from(provctx).reasons.data(); }

int get_params(void* provctx, OSSL_PARAM params[]) {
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
  for (size_t index = 0; index < Algorithm::kFips205Count; ++index) provider->register_object({index});
  for (int code = 1; code <= kReasonCount; ++code) {
    provider->reasons.push_back(
        {static_cast<unsigned>(code), const_cast<char*>(reason_text(static_cast<Reason>(code)))});
  }
  provider->reasons.push_back({});
  for (const char* name : {OSSL_PROV_PARAM_NAME, OSSL_PROV_PARAM_VERSION, OSSL_PROV_PARAM_BUILDINFO,
                           kSettingsProblem, kCudaState}) {
    provider->gettable.push_back(OSSL_PARAM_utf8_ptr(name, nullptr, 0));
  }
  provider->gettable.push_back(OSSL_PARAM_int(OSSL_PROV_PARAM_STATUS, nullptr));
  for (const auto& [name, count] : provider->counter_names)
    provider->gettable.push_back(OSSL_PARAM_uint64(name.c_str(), nullptr));
  provider->gettable.push_back(OSSL_PARAM_END);
  return provider.release();
}

const OSSL_DISPATCH kProviderDispatch[] = {
    entry(OSSL_FUNC_PROVIDER_TEARDOWN, teardown),
    entry(OSSL_FUNC_PROVIDER_QUERY_OPERATION, query_operation),
    entry(OSSL_FUNC_PROVIDER_GETTABLE_PARAMS, gettable_params),
    entry(OSSL_FUNC_PROVIDER_GET_PARAMS, get_params),
    entry(OSSL_FUNC_PROVIDER_GET_REASON_STRINGS, reason_strings),
    entry(OSSL_FUNC_PROVIDER_GET_CAPABILITIES, get_capabilities),
    {}};

}  // namespace
}  // namespace hashgrove::provider

extern "C" [[gnu::visibility("default")]] int OSSL_provider_init(const OSSL_CORE_HANDLE* handle,
                                                                 const OSSL_DISPATCH* in,
                                                                 const OSSL_DISPATCH** out,
                                                                 void** provctx) {
  try {
    *provctx = hashgrove::provider::create(handle, in);
    *out = hashgrove::provider::kProviderDispatch;
    return 1;
  } catch (const std::exception&) {
    return 0;
  }
}
