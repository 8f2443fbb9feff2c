#include "provider/openssl/provider_context.h"

#include <dlfcn.h>
#include <openssl/core_names.h>
#include <openssl/params.h>

#include <cstdarg>

#include "provider/config/config_file.h"

namespace hashgrove::provider {
namespace {

const void* image_of(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

}  // namespace

ProviderContext::ProviderContext(const OSSL_CORE_HANDLE* handle, const OSSL_DISPATCH* core)
    : handle_(handle), core_(core) {
  shares_libcrypto_ = image_of(reinterpret_cast<const void*>(core->function)) ==
                      image_of(OpenSSL_version(OPENSSL_VERSION));
  // A child context can only mirror the providers of its own libcrypto.
  library_.reset(
      require(shares_libcrypto_ ? OSSL_LIB_CTX_new_child(handle, core) : OSSL_LIB_CTX_new(),
              "creating a library context"));
  Settings settings;
  try {
    settings = read_settings();
  } catch (const Error& error) {
    settings_problem_ = error.what();
  }
  runtime_.emplace(std::move(settings), library_.get());
}

Runtime& ProviderContext::runtime() {
  if (!settings_problem_.empty()) throw Error(Reason::invalid_setting, settings_problem_);
  return *runtime_;
}

size_t ProviderContext::read(OSSL_CORE_BIO* bio, std::span<uint8_t> out) const {
  size_t count = 0;
  return upcall<OSSL_FUNC_BIO_read_ex_fn>(OSSL_FUNC_BIO_READ_EX)(bio, out.data(), out.size(),
                                                                 &count) > 0
             ? count
             : 0;
}

std::string_view ProviderContext::read_line(OSSL_CORE_BIO* bio, std::span<char> buffer) const {
  const int count = upcall<OSSL_FUNC_BIO_gets_fn>(OSSL_FUNC_BIO_GETS)(
      bio, buffer.data(), static_cast<int>(buffer.size()));
  return {buffer.data(), static_cast<size_t>(std::max(count, 0))};
}

void ProviderContext::write(OSSL_CORE_BIO* bio, Bytes bytes) const {
  for (size_t count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    require(upcall<OSSL_FUNC_BIO_write_ex_fn>(OSSL_FUNC_BIO_WRITE_EX)(bio, bytes.data(),
                                                                      bytes.size(), &count) > 0,
            "writing the key");
  }
}

// Without this no certificate verifies. Releases that know the identifier already refuse it, which
// does no harm.
void ProviderContext::register_object(Algorithm algorithm) const {
  const std::string oid = algorithm.dotted_oid();
  upcall<OSSL_FUNC_core_set_error_mark_fn>(OSSL_FUNC_CORE_SET_ERROR_MARK)(handle_);
  upcall<OSSL_FUNC_core_obj_create_fn>(OSSL_FUNC_CORE_OBJ_CREATE)(
      handle_, oid.c_str(), algorithm.asn1_name().c_str(), algorithm.name().c_str());
  upcall<OSSL_FUNC_core_obj_add_sigid_fn>(OSSL_FUNC_CORE_OBJ_ADD_SIGID)(handle_, oid.c_str(), "",
                                                                        oid.c_str());
  upcall<OSSL_FUNC_core_pop_error_to_mark_fn>(OSSL_FUNC_CORE_POP_ERROR_TO_MARK)(handle_);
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
  for (const auto& [name, value] :
       ConfigFile::read(provider_name != nullptr ? provider_name : "").settings) {
    if (const char* given = core_parameter(name.c_str())) settings.set(name, given);
  }
  settings.apply_environment();
  settings.check();
  return settings;
}

}  // namespace hashgrove::provider
