#include "provider/service/proxy_header.h"

#include <poll.h>
#include <sys/socket.h>

#include <chrono>
#include <map>

#include "provider/keys/fields.h"
#include "provider/service/certificates.h"

namespace hashgrove::service {
namespace {

constexpr std::string_view kProxySignature{"\r\n\r\n\0\r\nQUIT\n", 12};
constexpr size_t kFixedBytes = 16;
constexpr uint8_t kVersion2Proxy = 0x21;
constexpr size_t kAddressBytes[] = {0, 12, 36, 216};  // by family
constexpr uint8_t kUniqueId = 0x05, kTls = 0x20, kCommonName = 0x22;
constexpr uint8_t kOverTls = 1, kCertificateInSession = 4;

[[noreturn]] void refuse_header(const std::string& problem) {
  throw Error(Reason::not_allowed, "the PROXY header " + problem);
}

FieldReader reader_of(Bytes bytes) { return {bytes, Reason::not_allowed, "the PROXY header "}; }

// Of the whole header, from its fixed part.
size_t size_of_header(Bytes fixed) {
  FieldReader reader = reader_of(fixed);
  if (reader.text(kProxySignature.size()) != kProxySignature || reader.number(1) != kVersion2Proxy)
    refuse_header("is missing, or is not one of version 2 for a client");
  reader.number(1);
  const size_t size = kFixedBytes + reader.number(2);
  if (size > kMaxProxyHeaderBytes) refuse_header("has over 1,024 bytes");
  return size;
}

std::map<uint64_t, Bytes> values_in(FieldReader reader) {
  std::map<uint64_t, Bytes> values;
  while (!reader.rest.empty()) {
    const uint64_t type = reader.number(1);
    if (!values.emplace(type, reader.bytes(reader.number(2))).second)
      reader.damaged("it has a field twice");
  }
  return values;
}

}  // namespace

RelayedHost parse_proxy_header(Bytes header) {
  FieldReader reader = reader_of(reader_of(header).bytes(size_of_header(header)));
  const size_t family = reader.bytes(kFixedBytes)[13] >> 4;
  if (family >= std::size(kAddressBytes)) reader.damaged("its kind of address is unknown");
  reader.bytes(kAddressBytes[family]);
  std::map<uint64_t, Bytes> values = values_in(reader);
  if (!values.contains(kTls)) refuse_header("names no host; HAProxy needs send-proxy-v2-ssl-cn");
  FieldReader tls = reader_of(values[kTls]);
  constexpr uint64_t kNeeded = kOverTls | kCertificateInSession;
  if ((tls.number(1) & kNeeded) != kNeeded || tls.number(4) != 0)
    refuse_header("says that the host has no verified certificate");
  const Bytes name = values_in(tls)[kCommonName];
  std::optional<User> user = User::of_host({name.begin(), name.end()});
  if (!user)
    refuse_header("has no common name of 1 to 64 letters, digits, dots, hyphens or underscores");
  const Bytes expiry = values[kUniqueId];
  return {std::move(*user), parse_certificate_time({expiry.begin(), expiry.end()})};
}

std::optional<RelayedHost> receive_proxy_header(int socket, int stop_descriptor) {
  using namespace std::chrono;
  const steady_clock::time_point deadline = steady_clock::now() + 5s;
  std::array<uint8_t, kMaxProxyHeaderBytes> header{};
  for (size_t got = 0, size = kFixedBytes; got < size;) {
    const milliseconds left = ceil<milliseconds>(deadline - steady_clock::now());
    if (left <= 0ms) refuse_header("has not come within 5 seconds");
    pollfd events[] = {{socket, POLLIN, 0}, {stop_descriptor, POLLIN, 0}};
    poll(events, std::size(events), static_cast<int>(left.count()));
    if (events[1].revents != 0) return std::nullopt;
    const ssize_t count = recv(socket, header.data() + got, size - got, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (count <= 0 && got == 0) return std::nullopt;
    if (count <= 0) refuse_header("is cut short");
    got += count;
    if (got == kFixedBytes) size = size_of_header(header);
  }
  return parse_proxy_header(header);
}

}  // namespace hashgrove::service
