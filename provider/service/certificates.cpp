#include "provider/service/certificates.h"

#include <openssl/pem.h>

#include "provider/base/error.h"
#include "provider/base/handles.h"

namespace hashgrove::service {
namespace {

std::optional<time_t> seconds_of(const ASN1_TIME* time) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(time, &parts) != 1) return std::nullopt;
  return timegm(&parts);
}

time_t earliest_expiry_in(const std::string& path) {
  const QuietErrors quiet;
  const Owned<BIO, BIO_free> file(BIO_new_file(path.c_str(), "r"));
  std::optional<time_t> earliest;
  while (file) {
    const Owned<X509, X509_free> certificate(
        PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr));
    if (!certificate) break;
    const time_t expiry = seconds_of(X509_get0_notAfter(certificate.get())).value_or(0);
    earliest = std::min(earliest.value_or(expiry), expiry);
  }
  return earliest.value_or(0);
}

}  // namespace

std::optional<time_t> parse_certificate_time(const std::string& text) {
  const QuietErrors quiet;
  const Owned<ASN1_TIME, ASN1_TIME_free> time(ASN1_TIME_new());
  if (!time || ASN1_TIME_set_string(time.get(), text.c_str()) != 1) return std::nullopt;
  return seconds_of(time.get());
}

void Certificates::note_host(const std::string& name, time_t expiry) {
  const std::lock_guard lock(mutex_);
  hosts_[name] = {expiry, Clock::now()};
}

std::multimap<time_t, std::string> Certificates::by_expiry() {
  std::multimap<time_t, std::string> all;
  for (const std::string& file : files_) all.emplace(earliest_expiry_in(file), file);
  const std::lock_guard lock(mutex_);
  std::erase_if(hosts_, [](const auto& host) {
    return Clock::now() - host.second.second > std::chrono::hours(1);
  });
  for (const auto& [name, host] : hosts_) all.emplace(host.first, name);
  return all;
}

}  // namespace hashgrove::service
