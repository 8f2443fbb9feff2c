// hashgrove enable and disable.
#pragma once

#include <functional>

#include "provider/config/settings.h"

namespace hashgrove::cli {

struct EnableOptions {
  bool service = false;
  std::string only;  // a program's name, or empty for all
  NamedValues settings;
  // It may throw. Only by then may this process use OpenSSL, whose state the trials would inherit.
  std::function<void()> last_check;
};

int run_enable(const EnableOptions& options);
int run_disable();

}  // namespace hashgrove::cli
