#include "provider/prometheus/module.h"

#include <prometheus/exposer.h>
#include <prometheus/text_serializer.h>

#include "provider/prometheus/families.h"

namespace hashgrove {
namespace {

class Status : public prometheus::Collectable {
 public:
  explicit Status(std::function<std::string()> read) : read_(std::move(read)) {}

  std::vector<prometheus::MetricFamily> Collect() const override { return to_families(read_()); }

 private:
  std::function<std::string()> read_;
};

std::string render(const std::string& status) {
  return prometheus::TextSerializer().Serialize(to_families(status));
}

std::shared_ptr<void> expose(const std::string& address, std::function<std::string()> read) {
  prometheus::Exposer* exposer = nullptr;
  try {
    exposer = new prometheus::Exposer(std::vector<std::string>{
        "listening_ports", address, "num_threads", "2", "request_timeout_ms", "2000"});
  } catch (const std::exception&) {
    return nullptr;
  }
  const auto status = std::make_shared<Status>(std::move(read));
  exposer->RegisterCollectable(status);
  // Its threads take seconds to stop, so they are left to end with the process.
  return {exposer, [status](prometheus::Exposer* kept) { kept->RemoveCollectable(status); }};
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const PrometheusModule hashgrove_prometheus_module = {
    render, expose};

}  // namespace hashgrove
