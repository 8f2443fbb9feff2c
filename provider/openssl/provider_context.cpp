#include "provider/openssl/provider_context.h"

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/rand.h>

#include <charconv>
#include <cstdarg>
#include <cstring>

#include "provider/config/config_file.h"

namespace hashgrove::provider {
namespace {

Release parse_release(const char* text) {
  Release release;
  const char* end = text + std::strlen(text);
  const char* dot = std::from_chars(text, end, release.first).ptr;
  if (dot != end) std::from_chars(dot + 1, end, release.second);
  return release;
}

// Another libcrypto's generator is out of reach, so ours is set up as the file says.
void choose_generator(OSSL_LIB_CTX* library, const NamedValues& section) {
  const auto value = [&](const char* name) { return find_value(section, name); };
  require(RAND_set_DRBG_type(library, value("random"), value("properties"), value("cipher"),
                             value("digest")) &&
              RAND_set_seed_source_type(library, value("seed"), value("seed_properties")),
          "choosing the random generator");
}

}  // namespace

ProviderContext::ProviderContext(const OSSL_CORE_HANDLE* handle, const OSSL_DISPATCH* core)
    : handle_(handle),
      core_(core),
      gets_(upcall<OSSL_FUNC_BIO_gets_fn>(OSSL_FUNC_BIO_GETS)),
      host_(parse_release(core_parameter(OSSL_PROV_PARAM_CORE_VERSION))) {
  // The core hands this function out as it is, so it is ours only if the two libcryptos are one.
  if (upcall<OSSL_FUNC_CRYPTO_secure_allocated_fn>(OSSL_FUNC_CRYPTO_SECURE_ALLOCATED) ==
      CRYPTO_secure_allocated) {
    // The host's own context, because a child of it would not have its random generator.
    library_ = reinterpret_cast<OSSL_LIB_CTX*>(
        upcall<OSSL_FUNC_core_get_libctx_fn>(OSSL_FUNC_CORE_GET_LIBCTX)(handle));
  } else {
    own_library_.reset(require(OSSL_LIB_CTX_new(), "creating a library context"));
    library_ = own_library_.get();
    choose_generator(library_, ConfigFile::read().random);
  }
  Settings settings;
  try {
    settings = read_settings();
  } catch (const Error& error) {
    settings_problem_ = error.what();
  }
  runtime_.emplace(std::move(settings), library_);
}

Runtime& ProviderContext::runtime() {
  if (!settings_problem_.empty()) throw Error(Reason::invalid_setting, settings_problem_);
  return *runtime_;
}

size_t ProviderContext::read(OSSL_CORE_BIO* bio, std::span<uint8_t> out) const {
  const auto read_some = upcall<OSSL_FUNC_BIO_read_ex_fn>(OSSL_FUNC_BIO_READ_EX);
  size_t size = 0;
  for (size_t count = 0; size < out.size(); size += count) {
    if (read_some(bio, &out[size], out.size() - size, &count) <= 0 || count == 0) break;
  }
  return size;
}

std::string_view ProviderContext::read_line(OSSL_CORE_BIO* bio, std::span<char> buffer) const {
  const int count = gets_(bio, buffer.data(), static_cast<int>(buffer.size()));
  return {buffer.data(), static_cast<size_t>(std::max(count, 0))};
}

void ProviderContext::write(OSSL_CORE_BIO* bio, Bytes bytes) const {
  for (size_t count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    require(upcall<OSSL_FUNC_BIO_write_ex_fn>(OSSL_FUNC_BIO_WRITE_EX)(bio, bytes.data(),
                                                                      bytes.size(), &count) > 0,
            "writing the key");
  }
}

// Without this no certificate verifies. An identifier that is known already keeps its names.
void ProviderContext::register_object(Algorithm algorithm) const {
  const std::string oid = algorithm.dotted_oid();
  const std::string name = algorithm.asn1_name();
  const auto create = upcall<OSSL_FUNC_core_obj_create_fn>(OSSL_FUNC_CORE_OBJ_CREATE);
  const auto add_signature = [&](const char* object) {
    return upcall<OSSL_FUNC_core_obj_add_sigid_fn>(OSSL_FUNC_CORE_OBJ_ADD_SIGID)(handle_, object,
                                                                                 "", object) != 0;
  };
  upcall<OSSL_FUNC_core_set_error_mark_fn>(OSSL_FUNC_CORE_SET_ERROR_MARK)(handle_);
  // Each program pays for this as it starts, and reading a dotted identifier is slow.
  if (algorithm.tall() || host_ < Release(3, 5))
    create(handle_, oid.c_str(), name.c_str(), algorithm.name().c_str());
  if (!add_signature(name.c_str())) add_signature(oid.c_str());
  if (const Algorithm::OlderOid* older = algorithm.older_oid()) {
    create(handle_, older->dotted, older->name, older->name);
    if (!add_signature(older->name)) add_signature(older->dotted);
  }
  upcall<OSSL_FUNC_core_pop_error_to_mark_fn>(OSSL_FUNC_CORE_POP_ERROR_TO_MARK)(handle_);
}

void ProviderContext::report(const std::exception& exception, Origin where) const noexcept {
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr)
    return raise(Reason::out_of_memory, where, nullptr);
  const auto* error = dynamic_cast<const Error*>(&exception);
  raise(error != nullptr ? error->reason() : Reason::system_failed, where, "%s", exception.what());
}

void ProviderContext::raise(Reason reason, Origin where, const char* format, ...) const noexcept {
  upcall<OSSL_FUNC_core_new_error_fn>(OSSL_FUNC_CORE_NEW_ERROR)(handle_);
  upcall<OSSL_FUNC_core_set_error_debug_fn>(OSSL_FUNC_CORE_SET_ERROR_DEBUG)(handle_, where.file,
                                                                            where.line, "");
  va_list arguments;
  va_start(arguments, format);
  upcall<OSSL_FUNC_core_vset_error_fn>(OSSL_FUNC_CORE_VSET_ERROR)(
      handle_, static_cast<uint32_t>(reason), format, arguments);
  va_end(arguments);
}

const char* ProviderContext::core_parameter(const char* name) const {
  char* value = nullptr;
  OSSL_PARAM request[] = {OSSL_PARAM_utf8_ptr(name, static_cast<void*>(&value), 0), OSSL_PARAM_END};
  upcall<OSSL_FUNC_core_get_params_fn>(OSSL_FUNC_CORE_GET_PARAMS)(handle_, request);
  return value;
}

Settings ProviderContext::read_settings() const {
  Settings settings;
  for (const char* name : Settings::names()) {
    if (const char* value = core_parameter(name)) settings.set(name, value);
  }
  // The core answers by name and lists nothing, so a misspelt name has to be found in the file.
  // A name counts only if the core has it too, which shows that this is the file in force.
  const char* provider_name = core_parameter(OSSL_PROV_PARAM_CORE_PROV_NAME);
  const ConfigFile file = ConfigFile::read(provider_name != nullptr ? provider_name : "");
  for (const auto& [name, value] : file.settings) {
    if (const char* given = core_parameter(name.c_str())) settings.set(name, given);
  }
  const char* module = core_parameter(OSSL_PROV_PARAM_CORE_MODULE_FILENAME);
  if (module != nullptr && file.module == module) settings.set_all(file.appended);
  settings.apply_environment();
  settings.check();
  return settings;
}

}  // namespace hashgrove::provider
