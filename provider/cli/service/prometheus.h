// Loads this installation's module for Prometheus.
#pragma once

#include "provider/prometheus/module.h"

namespace hashgrove::cli {

const PrometheusModule& load_prometheus();

}  // namespace hashgrove::cli
