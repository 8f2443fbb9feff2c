// hashgrove enable and disable.
#pragma once

#include "provider/config/settings.h"

namespace hashgrove::cli {

struct EnableOptions {
  bool service = false;
  std::string only;  // a program's name, or empty for all
  NamedValues settings;
};

int run_enable(const EnableOptions& options);
int run_disable();

}  // namespace hashgrove::cli
