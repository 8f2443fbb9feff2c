// The settings of docs/reference/settings.md.
#pragma once

#include <sys/types.h>

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "cpu/core/spec/params.h"
#include "provider/config/paths.h"

namespace hashgrove {

enum class Place : uint8_t { cpu, cuda, service };
inline constexpr size_t kPlaceCount = 3;
inline constexpr const char* kPlaceNames[kPlaceCount] = {"cpu", "cuda", "service"};

using NamedValues = std::vector<std::pair<std::string, std::string>>;

struct Settings {
  std::optional<Place> backend;  // empty for auto
  std::string isa = "auto";
  unsigned threads = 0;      // 0 for auto
  std::vector<int> devices;  // empty for all
  size_t cache_mib = 16;
  size_t gpu_cache_mib = 1024;
  std::string service;
  std::vector<uid_t> service_users;
  std::string keys;  // a folder or etcd:URL,...; empty for the default folder
  std::string store_key;
  std::string etcd_ca;
  std::string etcd_cert;
  size_t max_wait_ms = 2000;
  std::bitset<kSetCount> tls_sigalgs = std::bitset<kSetCount>().set();
  bool fault_check = true;
  bool masking = false;
  bool syslog = true;
  std::string profile;
  std::string cuda_module;

  static std::vector<const char*> names();
  // Whether this is a setting's name or looks like a slip for one.
  static bool resembles_name(std::string_view name);

  // These throw an Error that lists what is valid.
  void set(const std::string& name, const std::string& value, WrittenIn where = WrittenIn::file);
  void set_all(const NamedValues& values, WrittenIn where = WrittenIn::file);
  void apply_environment();
  void check() const;

  NamedValues describe() const;
};

// A user's name or number.
uid_t find_user(const std::string& user);

inline bool names_etcd(std::string_view keys) { return keys.starts_with("etcd:"); }
// The members' URLs in such a value of `keys`. Throws if one cannot be used safely.
std::vector<std::string> etcd_members(const std::string& keys);

}  // namespace hashgrove
