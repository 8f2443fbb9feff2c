// From the service's status to metrics with Prometheus's names and units.
#pragma once

#include <prometheus/metric_family.h>

namespace hashgrove {

std::vector<prometheus::MetricFamily> to_families(const std::string& status_json);

}  // namespace hashgrove
