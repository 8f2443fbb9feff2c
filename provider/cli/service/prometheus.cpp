#include "provider/cli/service/prometheus.h"

#include <dlfcn.h>

#include "provider/base/error.h"
#include "provider/config/installation.h"

namespace hashgrove::cli {

const PrometheusModule& load_prometheus() {
  const std::string name = "hashgrove/hashgrove-prometheus.so";
  const std::string path = find_installed(name);
  if (path.empty())
    throw Error(Reason::system_failed,
                name + " is missing from this installation's library folder");
  void* library = dlopen(path.c_str(), RTLD_NOW);
  const void* module = library != nullptr ? dlsym(library, "hashgrove_prometheus_module") : nullptr;
  if (module == nullptr) throw Error(Reason::system_failed, dlerror());
  return *static_cast<const PrometheusModule*>(module);
}

}  // namespace hashgrove::cli
