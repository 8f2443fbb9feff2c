// One block of PEM text, as libcrypto reads it.
#pragma once

#include <openssl/pem.h>

#include <algorithm>
#include <string_view>

#include "provider/base/handles.h"

namespace hashgrove {

// Memory that libcrypto has allocated, on either heap, and that may hold a secret.
template <class Byte>
struct Allocation {
  Byte* data = nullptr;
  long size = 0;

  Allocation() = default;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { OPENSSL_secure_clear_free(data, static_cast<size_t>(std::max(size, 0L))); }

  Bytes bytes() const { return {data, static_cast<size_t>(std::max(size, 0L))}; }
};

class PemBlock {
 public:
  // Reads the next one. With `secure` it lies in the secure heap, where a long one may not fit.
  PemBlock(BIO* input, bool secure)
      : found_(PEM_read_bio_ex(input, &label_.data, &headers_.data, &der_.data, &der_.size,
                               PEM_FLAG_EAY_COMPATIBLE | (secure ? PEM_FLAG_SECURE : 0)) == 1),
        at_end_(!found_ && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE) {}

  // If neither, the block is damaged.
  bool found() const { return found_; }
  bool at_end() const { return at_end_; }
  std::string_view label() const { return found_ ? label_.data : ""; }
  Bytes der() const { return der_.bytes(); }

 private:
  Allocation<char> label_;
  Allocation<char> headers_;
  Allocation<uint8_t> der_;
  const bool found_;
  const bool at_end_;
};

}  // namespace hashgrove
