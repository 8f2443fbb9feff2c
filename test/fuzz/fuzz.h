// What the fuzz targets share.
#pragma once

#include <cstdlib>

#include "provider/signing/runtime.h"

namespace hashgrove::fuzz {

// Each target defines this.
void run(Bytes input);

inline void insist(bool condition) {
  if (!condition) std::abort();
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Settings one_cpu_thread() {
  Settings settings;
  settings.set_all({{"backend", "cpu"}, {"threads", "1"}});
  return settings;
}

template <class Body>
void unless_refused(Reason reason, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    insist(error.reason() == reason);
  }
}

}  // namespace hashgrove::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hashgrove::fuzz::run({data, size});
  return 0;
}
