#include "provider/curl/module.h"

#include <curl/curl.h>

#include <mutex>
#include <vector>

namespace hashgrove {
namespace {

constexpr size_t kMaxAnswerBytes = 64 << 20;

using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

size_t append(const char* data, size_t /*one*/, size_t size, void* target) noexcept {
  try {
    auto& body = *static_cast<std::string*>(target);
    if (body.size() + size > kMaxAnswerBytes) return 0;
    body.append(data, size);
    return size;
  } catch (const std::exception&) {
    return 0;
  }
}

class CurlClient final : public HttpClient {
 public:
  CurlClient(std::string ca, std::string identity)
      : ca_(std::move(ca)), identity_(std::move(identity)) {}

  HttpAnswer post(const std::string& url, const std::string& body,
                  std::chrono::milliseconds limit) override {
    Handle handle = take();
    CURL* curl = handle.get();
    HttpAnswer answer;
    char problem[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(limit.count()));
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer.body);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    const CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
    if (code == CURLE_WRITE_ERROR) return {0, "its answer has over 64 MiB"};
    if (code != CURLE_OK)
      return {0, *problem != '\0' ? problem : curl_easy_strerror(code),
              code == CURLE_OPERATION_TIMEDOUT};
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(handle));
    return answer;
  }

 private:
  Handle take() {
    const std::lock_guard lock(mutex_);
    if (!idle_.empty()) {
      Handle handle = std::move(idle_.back());
      idle_.pop_back();
      return handle;
    }
    Handle handle(curl_easy_init(), curl_easy_cleanup);
    CURL* curl = handle.get();
    if (curl == nullptr) throw std::bad_alloc();
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append);
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
    curl_easy_setopt(curl, CURLOPT_CAINFO, ca_.c_str());
    curl_easy_setopt(curl, CURLOPT_SSLCERT, identity_.c_str());
    return handle;
  }

  const std::string ca_;
  const std::string identity_;
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

std::unique_ptr<HttpClient> open(const std::string& ca, const std::string& identity) {
  return std::make_unique<CurlClient>(ca, identity);
}

}  // namespace
}  // namespace hashgrove

extern "C" [[gnu::visibility("default")]] const hashgrove::CurlModule hashgrove_curl_module{
    hashgrove::open};
