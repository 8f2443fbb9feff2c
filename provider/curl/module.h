// HTTP for the store in etcd. Only the command of the same build loads this module.
#pragma once

#include <chrono>
#include <memory>
#include <string>

namespace hashgrove {

struct HttpAnswer {
  long status = 0;  // 0 if there is none, and `body` then says why
  std::string body;
  bool timed_out = false;
};

// For any number of threads. It keeps its connections open.
class HttpClient {
 public:
  virtual ~HttpClient() = default;
  virtual HttpAnswer post(const std::string& url, const std::string& body,
                          std::chrono::milliseconds limit) = 0;
};

struct CurlModule {
  // It trusts only `ca`. `identity` has a certificate and its key.
  std::unique_ptr<HttpClient> (*open)(const std::string& ca, const std::string& identity);
};

}  // namespace hashgrove
