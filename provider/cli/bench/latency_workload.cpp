// A lone caller's latency as users meet it: after a rest, and beside other work.

#include <future>

#include "provider/cli/bench/workload.h"

namespace hashgrove::cli {

Timing time_after_rests(Workload& lone, Seconds duration) {
  constexpr Seconds kRest(1.5);  // longer than our threads stay
  std::vector<double> times;
  Seconds busy{};
  for (Seconds rested{}; times.empty() || rested + kRest <= duration; rested += kRest) {
    std::this_thread::sleep_for(kRest);
    times.push_back(lone.time({}).median_ms / 1e3);
    busy += Seconds(times.back());
  }
  const auto calls = static_cast<double>(times.size());
  return Timing::from(std::move(times), calls, busy);
}

Timing time_beside(Workload& lone, Workload& flood, Seconds duration) {
  flood.time({});
  const Seconds margin = duration / 4;
  auto flooding = std::async(std::launch::async, [&] { flood.time(duration + 2 * margin); });
  std::this_thread::sleep_for(margin);
  const Timing timing = lone.time(duration);
  flooding.get();
  flood.check();
  return timing;
}

}  // namespace hashgrove::cli
