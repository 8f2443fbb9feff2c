#include "provider/config/settings.h"

#include <arpa/inet.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <utility>

#include "cpu/core/contract/gpu_module.h"
#include "cpu/lanes/isa.h"
#include "provider/base/algorithm.h"
#include "provider/base/error.h"
#include "provider/base/nearest.h"

namespace hashgrove {
namespace {

using Text = const std::string&;

constexpr size_t kMaxThreads = 1024;
constexpr size_t kMaxWaitMs = 3'600'000;
constexpr size_t kMaxCacheMib = 1 << 20;

[[noreturn]] void reject(Text valid) { throw Error(Reason::invalid_setting, "expected " + valid); }

template <class Range, class Show>
std::string join(const Range& items, Show show) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + std::string(show(item));
  return text;
}

template <class Range>
std::string join(const Range& items) {
  return join(items, [](const auto& item) { return item; });
}

template <class Number>
std::string join_numbers(const std::vector<Number>& numbers) {
  return join(numbers, [](Number number) { return std::to_string(number); });
}

std::vector<std::string> split(Text list, const char* separators = ",: \t") {
  std::vector<std::string> items;
  for (size_t start = list.find_first_not_of(separators); start != std::string::npos;) {
    const size_t end = list.find_first_of(separators, start);
    items.push_back(list.substr(start, end - start));
    start = list.find_first_not_of(separators, end);
  }
  return items;
}

std::optional<size_t> to_number(Text text) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

size_t parse_number(Text text, size_t least, size_t most, Text alternative = "") {
  const std::optional<size_t> number = to_number(text);
  if (!number || *number < least || *number > most) {
    reject(alternative + "a number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return *number;
}

bool parse_switch(Text text) {
  if (lowercase(text) != "on" && lowercase(text) != "off") reject("off, on");
  return lowercase(text) == "on";
}

std::string show_switch(bool on) { return on ? "on" : "off"; }

void parse_backend(Settings& settings, Text text) {
  const auto* place = std::find(std::begin(kPlaceNames), std::end(kPlaceNames), lowercase(text));
  settings.backend.reset();
  if (place != std::end(kPlaceNames)) {
    settings.backend = static_cast<Place>(place - kPlaceNames);
  } else if (lowercase(text) != "auto") {
    reject("auto, " + join(kPlaceNames));
  }
}

void parse_isa(Settings& settings, Text text) {
  const std::string name = lowercase(text);
  if (std::count(std::begin(cpu::kIsaNames), std::end(cpu::kIsaNames), name) == 0)
    reject(join(cpu::kIsaNames));
  if (name != "auto" && !cpu::find_isa(name)) {
    reject("one that this processor has: auto, " + join(cpu::supported_isas()));
  }
  settings.isa = name;
}

void parse_devices(Settings& settings, Text text) {
  settings.devices.clear();
  if (lowercase(text) == "all") return;
  const std::vector<std::string> items = split(text);
  if (items.empty() || items.size() > GpuModule::kMaxDevices) reject("all, or 1 to 64 GPU numbers");
  for (Text item : items) {
    settings.devices.push_back(
        static_cast<int>(parse_number(item, 0, GpuModule::kMaxDevices - 1, "all, or ")));
  }
}

// A socket's path must be short, so one that a process is given stays relative.
std::string resolve_socket(Text text, WrittenIn where) {
  const bool stays =
      text.starts_with('@') || (where == WrittenIn::process && !text.starts_with('~'));
  return stays ? text : resolve_path(text, where);
}

std::string resolve_keys(Text text, WrittenIn where) {
  return names_etcd(text) ? text : resolve_path(text, where);
}

void parse_keys(Settings& settings, Text text) {
  if (names_etcd(text)) etcd_members(text);
  settings.keys = text;
}

// SCHEME://HOST:PORT and no more, so that no reader of a URL can take it for another host's.
bool is_member_url(std::string_view url) {
  const bool secure = url.starts_with("https://");
  if (!secure && !url.starts_with("http://")) return false;
  url.remove_prefix(url.find('/') + 2);
  const size_t colon = url.rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == url.size() ||
      url.find_first_not_of("0123456789", colon + 1) != std::string::npos)
    return false;
  const std::string host = lowercase(std::string(url.substr(0, colon)));
  if (secure)
    return host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_[:]") ==
           std::string::npos;
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 &&
          ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

void parse_service(Settings& settings, Text text) {
  if (text.size() >= sizeof(sockaddr_un::sun_path)) reject("a path or @name of at most 107 bytes");
  settings.service = text;
}

void parse_service_users(Settings& settings, Text text) {
  settings.service_users.clear();
  for (Text user : split(text)) settings.service_users.push_back(find_user(user));
}

std::string show_sigalgs(const std::bitset<kSetCount>& sets) {
  std::vector<std::string> names;
  for (size_t i = 0; i < kSetCount; ++i) {
    if (sets[i]) names.push_back(Algorithm{i}.tls_name());
  }
  return names.empty() ? "none" : join(names);
}

void parse_sigalgs(Settings& settings, Text text) {
  settings.tls_sigalgs.reset();
  if (lowercase(text) == "none") return;
  if (lowercase(text) == "all") {
    settings.tls_sigalgs.set();
    return;
  }
  for (Text name : split(text)) {
    const Params* params = find_set(name);
    if (params == nullptr) reject("all, none, or some of " + show_sigalgs(Settings().tls_sigalgs));
    settings.tls_sigalgs.set(set_index(*params));
  }
}

struct Field {
  const char* name;
  void (*parse)(Settings&, Text);
  std::string (*show)(const Settings&);
  // For a path, which is resolved before it is parsed.
  std::string (*resolve)(Text, WrittenIn) = nullptr;
};

using Out = Settings&;
using In = const Settings&;

constexpr Field kFields[] = {
    {"backend", parse_backend,
     [](In s) -> std::string {
       return s.backend ? kPlaceNames[static_cast<size_t>(*s.backend)] : "auto";
     }},
    {"isa", parse_isa, [](In s) { return s.isa; }},
    {"threads",
     [](Out s, Text t) {
       s.threads = lowercase(t) == "auto"
                       ? 0
                       : static_cast<unsigned>(parse_number(t, 1, kMaxThreads, "auto, or "));
     },
     [](In s) { return s.threads == 0 ? "auto" : std::to_string(s.threads); }},
    {"devices", parse_devices,
     [](In s) { return s.devices.empty() ? "all" : join_numbers(s.devices); }},
    {"cache_mib", [](Out s, Text t) { s.cache_mib = parse_number(t, 0, kMaxCacheMib); },
     [](In s) { return std::to_string(s.cache_mib); }},
    {"gpu_cache_mib", [](Out s, Text t) { s.gpu_cache_mib = parse_number(t, 0, kMaxCacheMib); },
     [](In s) { return std::to_string(s.gpu_cache_mib); }},
    {"service", parse_service, [](In s) { return s.service; }, resolve_socket},
    {"service_users", parse_service_users, [](In s) { return join_numbers(s.service_users); }},
    {"keys", parse_keys, [](In s) { return s.keys; }, resolve_keys},
    {"store_key", [](Out s, Text t) { s.store_key = t; }, [](In s) { return s.store_key; },
     resolve_path},
    {"etcd_ca", [](Out s, Text t) { s.etcd_ca = t; }, [](In s) { return s.etcd_ca; }, resolve_path},
    {"etcd_cert", [](Out s, Text t) { s.etcd_cert = t; }, [](In s) { return s.etcd_cert; },
     resolve_path},
    {"max_wait_ms", [](Out s, Text t) { s.max_wait_ms = parse_number(t, 1, kMaxWaitMs); },
     [](In s) { return std::to_string(s.max_wait_ms); }},
    {"tls_sigalgs", parse_sigalgs,
     [](In s) { return s.tls_sigalgs.all() ? "all" : show_sigalgs(s.tls_sigalgs); }},
    {"fault_check", [](Out s, Text t) { s.fault_check = parse_switch(t); },
     [](In s) { return show_switch(s.fault_check); }},
    {"masking", [](Out s, Text t) { s.masking = parse_switch(t); },
     [](In s) { return show_switch(s.masking); }},
    {"syslog", [](Out s, Text t) { s.syslog = parse_switch(t); },
     [](In s) { return show_switch(s.syslog); }},
    {"profile", [](Out s, Text t) { s.profile = t; }, [](In s) { return s.profile; }, resolve_path},
    {"cuda_module", [](Out s, Text t) { s.cuda_module = t; }, [](In s) { return s.cuda_module; },
     resolve_path},
};

// The fewest letters to add, drop or change.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t changed = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, changed}));
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> etcd_members(const std::string& keys) {
  std::vector<std::string> urls = split(keys.substr(keys.find(':') + 1), ", \t");
  for (std::string& url : urls) {
    if (url.ends_with('/')) url.pop_back();
  }
  if (urls.empty() || !std::ranges::all_of(urls, is_member_url))
    reject("etcd: and a list of https://HOST:PORT, or of http:// on loopback alone");
  return urls;
}

std::vector<const char*> Settings::names() {
  std::vector<const char*> names;
  for (const Field& field : kFields) names.push_back(field.name);
  return names;
}

bool Settings::resembles_name(std::string_view name) {
  const std::string given = lowercase(name);
  return std::ranges::any_of(kFields, [&](const Field& field) {
    const std::string_view known = field.name;
    return (given.size() >= 4 && known.starts_with(given)) ||
           std::ranges::is_permutation(given, known) ||
           edit_distance(given, known) <= (known.size() > 4 ? 2U : 1U);
  });
}

void Settings::set(const std::string& name, const std::string& value, WrittenIn where) {
  const auto* field = std::find_if(std::begin(kFields), std::end(kFields),
                                   [&](const Field& f) { return name == f.name; });
  if (field == std::end(kFields)) {
    const auto known = names();
    throw Error(Reason::invalid_setting, "unknown name '" + name + "'; the settings are " +
                                             join(known) +
                                             did_you_mean(name, {known.begin(), known.end()}));
  }
  try {
    field->parse(*this, field->resolve != nullptr ? field->resolve(value, where) : value);
  } catch (const Error& error) {
    throw Error(Reason::invalid_setting, name + " = '" + value + "': " + error.what());
  }
}

void Settings::set_all(const NamedValues& values, WrittenIn where) {
  for (const auto& [name, value] : values) set(name, value, where);
}

void Settings::apply_environment() {
  if (getauxval(AT_SECURE) != 0) return;
  constexpr std::string_view kPrefix = "HASHGROVE_";
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const size_t equals = variable.find('=');
    if (!variable.starts_with(kPrefix) || equals >= variable.size() - 1) continue;
    const std::string name(variable.substr(0, equals));
    if (name == "HASHGROVE_CUDA") continue;  // the build option
    // Others use the prefix too: Kubernetes sets HASHGROVE_PORT for a service of that name.
    if (!resembles_name(name.substr(kPrefix.size()))) continue;
    try {
      set(lowercase(name.substr(kPrefix.size())), std::string(variable.substr(equals + 1)),
          WrittenIn::process);
    } catch (const Error& error) {
      throw Error(Reason::invalid_setting, name + " in the environment: " + error.what());
    }
  }
}

void Settings::check() const {
  if (backend == Place::service && service.empty()) {
    throw Error(Reason::invalid_setting, "backend = service needs the socket's path in 'service'");
  }
}

NamedValues Settings::describe() const {
  NamedValues values;
  for (const Field& field : kFields) values.emplace_back(field.name, field.show(*this));
  return values;
}

uid_t find_user(const std::string& user) {
  if (const std::optional<size_t> number = to_number(user); number && *number < UINT32_MAX) {
    return static_cast<uid_t>(*number);
  }
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(16384);
  getpwnam_r(user.c_str(), &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) reject("a user's name or number, and there is no user '" + user + "'");
  return entry.pw_uid;
}

}  // namespace hashgrove
