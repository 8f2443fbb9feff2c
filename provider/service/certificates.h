// When the certificates that a fleet depends on expire.
#pragma once

#include <ctime>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cpu/core/contract/threads.h"

namespace hashgrove::service {

// As X.509 writes one.
std::optional<time_t> parse_certificate_time(const std::string& text);

class Certificates {
 public:
  explicit Certificates(std::vector<std::string> files) : files_(std::move(files)) {}

  void note_host(const std::string& name, time_t expiry);
  // Of the files, and of the hosts that have connected within an hour. A file with no certificate
  // that can be read has 0.
  std::multimap<time_t, std::string> by_expiry();

 private:
  const std::vector<std::string> files_;
  std::mutex mutex_;
  std::map<std::string, std::pair<time_t, Clock::time_point>> hosts_;
};

}  // namespace hashgrove::service
