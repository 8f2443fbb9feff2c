#include "cpu/threads/machine.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <string_view>

namespace hashgrove::cpu {
namespace {

// Empty if the file cannot be read.
template <size_t Size>
std::string_view read_text(const char* path, char (&buffer)[Size]) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t size = read(file, buffer, Size);
  close(file);
  return {buffer, size < 0 ? 0 : static_cast<size_t>(size)};
}

// The number that starts the given space-separated field, or 0.
long number_in(std::string_view text, int field) {
  for (; field > 0; --field) text.remove_prefix(std::min(text.find(' '), text.size() - 1) + 1);
  long number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

long number_in_file(const std::string& path, int field) {
  char buffer[64];
  return number_in(read_text(path.c_str(), buffer), field);
}

unsigned limited(unsigned cpus, long quota, long period) {
  if (quota <= 0 || period <= 0) return cpus;
  return static_cast<unsigned>(std::min<long>(cpus, (quota + period - 1) / period));
}

std::string own_group(const std::string& root) {
  char buffer[4096];
  const std::string_view groups = read_text((root + "/proc/self/cgroup").c_str(), buffer);
  const size_t start = groups.find("0::/");
  if (start == std::string_view::npos) return "";
  return std::string(groups.substr(start + 3, groups.find('\n', start) - start - 3));
}

}  // namespace

unsigned allowed_cpus(const std::string& root) {
  cpu_set_t affinity;
  auto cpus = static_cast<unsigned>(sched_getaffinity(0, sizeof affinity, &affinity) == 0
                                        ? CPU_COUNT(&affinity)
                                        : std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)));
  const std::string groups = root + "/sys/fs/cgroup";
  cpus = limited(cpus, number_in_file(groups + "/cpu/cpu.cfs_quota_us", 0),
                 number_in_file(groups + "/cpu/cpu.cfs_period_us", 0));
  for (std::string group = own_group(root);; group.resize(group.rfind('/'))) {
    const std::string limit = groups + group + "/cpu.max";
    cpus = limited(cpus, number_in_file(limit, 0), number_in_file(limit, 1));
    if (group.empty()) return cpus;
  }
}

LoadGauge::LoadGauge()
    : file_(open("/proc/loadavg", O_RDONLY | O_CLOEXEC)), online_(sysconf(_SC_NPROCESSORS_ONLN)) {}

unsigned LoadGauge::idle_cpus() const noexcept {
  char buffer[128];
  const ssize_t size = pread(file_.get(), buffer, sizeof buffer, 0);
  const long running = size <= 0 ? 0 : number_in({buffer, static_cast<size_t>(size)}, 3);
  return running == 0 ? INT_MAX : static_cast<unsigned>(std::max(0L, online_ - running));
}

}  // namespace hashgrove::cpu
