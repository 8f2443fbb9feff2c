// What a TLS 1.3 handshake has signed (RFC 8446, section 4.4.3).
#pragma once

#include <string_view>

#include "provider/base/handles.h"

namespace hashgrove {

inline constexpr size_t kHandshakePadding = 64;
inline constexpr std::string_view kServerContext{"TLS 1.3, server CertificateVerify\0", 34};
inline constexpr std::string_view kClientContext{"TLS 1.3, client CertificateVerify\0", 34};

// Spaces, one of those two, and the transcript's hash.
inline bool is_certificate_verify(Bytes message) {
  const std::string_view text(reinterpret_cast<const char*>(message.data()), message.size());
  constexpr size_t kHashStart = kHandshakePadding + kServerContext.size();
  if (text.size() < kHashStart + 32 || text.size() > kHashStart + 64 ||
      text.find_first_not_of(' ') != kHandshakePadding) {
    return false;
  }
  const std::string_view context = text.substr(kHandshakePadding, kServerContext.size());
  return context == kServerContext || context == kClientContext;
}

}  // namespace hashgrove
