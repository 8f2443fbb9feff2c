// Reading and answering OSSL_PARAM arrays, with errors that name the parameter.
#pragma once

#include <openssl/params.h>

#include <bit>
#include <optional>

#include "provider/base/error.h"
#include "provider/base/handles.h"

namespace hashgrove::provider {

inline void check_type(int converted, const char* name) {
  if (converted == 0)
    throw Error(Reason::invalid_parameter, std::string(name) + " has the wrong type or size");
}

// An empty string may have a null pointer.
inline std::optional<Bytes> find_bytes(const OSSL_PARAM* params, const char* name) {
  const OSSL_PARAM* param = OSSL_PARAM_locate_const(params, name);
  if (param == nullptr) return std::nullopt;
  check_type(param->data_type == OSSL_PARAM_OCTET_STRING &&
                 (param->data != nullptr || param->data_size == 0),
             name);
  return Bytes(static_cast<const uint8_t*>(param->data), param->data_size);
}

inline std::optional<std::string> find_text(const OSSL_PARAM* params, const char* name) {
  const OSSL_PARAM* param = OSSL_PARAM_locate_const(params, name);
  if (param == nullptr) return std::nullopt;
  const char* text = nullptr;
  check_type(OSSL_PARAM_get_utf8_string_ptr(param, &text), name);
  return text == nullptr ? "" : text;
}

inline std::optional<int> find_int(const OSSL_PARAM* params, const char* name) {
  const OSSL_PARAM* param = OSSL_PARAM_locate_const(params, name);
  if (param == nullptr) return std::nullopt;
  int value = 0;
  check_type(OSSL_PARAM_get_int(param, &value), name);
  return value;
}

// Each does nothing if the caller did not ask for `name`.
inline void answer(OSSL_PARAM* params, const char* name, uint64_t value) {
  if (OSSL_PARAM* param = OSSL_PARAM_locate(params, name))
    check_type(OSSL_PARAM_set_uint64(param, value), name);
}

inline void answer(OSSL_PARAM* params, const char* name, Bytes value) {
  if (OSSL_PARAM* param = OSSL_PARAM_locate(params, name)) {
    check_type(OSSL_PARAM_set_octet_string(param, value.data(), value.size()), name);
  }
}

// The text must outlive the call if the caller asked for a pointer.
inline void answer(OSSL_PARAM* params, const char* name, const char* text) {
  if (OSSL_PARAM* param = OSSL_PARAM_locate(params, name)) {
    check_type(param->data_type == OSSL_PARAM_UTF8_PTR ? OSSL_PARAM_set_utf8_ptr(param, text)
                                                       : OSSL_PARAM_set_utf8_string(param, text),
               name);
  }
}

// A caller may overlook that a parameter was rejected. Going on without it would then give a result
// that was not asked for, such as a random key in place of a seeded one.
class Rejections {
 public:
  explicit Rejections(const OSSL_PARAM* known) : known_(known) {}

  // If `apply` throws, all of `params` count as rejected, until they are given again.
  template <class Apply>
  void set(const OSSL_PARAM* params, const Apply& apply) {
    uint32_t given = 0;
    for (size_t i = 0; known_[i].key != nullptr; ++i) {
      if (OSSL_PARAM_locate_const(params, known_[i].key) != nullptr) given |= 1U << i;
    }
    rejected_ |= given;
    apply();
    rejected_ &= ~given;
  }

  void check() const {
    if (rejected_ == 0) return;
    throw Error(Reason::invalid_parameter,
                std::string(known_[std::countr_zero(rejected_)].key) + " was rejected earlier");
  }
  void clear() { rejected_ = 0; }

 private:
  const OSSL_PARAM* known_;
  uint32_t rejected_ = 0;
};

inline OSSL_PARAM bytes_param(const char* name, Bytes bytes) {
  return OSSL_PARAM_construct_octet_string(name, const_cast<uint8_t*>(bytes.data()), bytes.size());
}

inline OSSL_PARAM text_param(const char* name, const char* text) {
  return OSSL_PARAM_construct_utf8_string(name, const_cast<char*>(text), 0);
}

}  // namespace hashgrove::provider
