#include "provider/config/profile.h"

#include <fcntl.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "cpu/core/contract/work.h"
#include "provider/base/error.h"
#include "provider/base/handles.h"

namespace hashgrove {
namespace {

using Json = nlohmann::ordered_json;

constexpr uint32_t kFormatVersion = 1;
constexpr int kMaxDepth = 8;

// In the time of one hash on a CPU core with wide vectors.
constexpr double kGpuSerialHash = 90;
constexpr double kGpuLaunch = 3600;

uint32_t default_crossover(const Params& params, Operation operation, unsigned threads) {
  if (operation != Operation::verify) return 1;
  const double layer = kChainValues + blocks_to_hash(params, params.chains()) + params.tree_height;
  const double serial_hashes = params.layers * layer;
  const HashCount count = hash_count(params, operation);
  const double jobs = (serial_hashes * kGpuSerialHash + kGpuLaunch) / (count.chain + count.tree);
  return static_cast<uint32_t>(std::ceil(jobs * threads));
}

[[noreturn]] void bad_profile(const std::string& detail) {
  throw Error(Reason::invalid_setting, detail);
}

const Json& member(const Json& object, const char* name) {
  if (!object.is_object() || !object.contains(name))
    bad_profile(std::string("it is damaged: it lacks '") + name + "'");
  return object[name];
}

uint32_t number(const Json& object, const std::string& name, uint32_t most) {
  const Json& value = member(object, name.c_str());
  if (!value.is_number_unsigned() || value < 1 || value > most) {
    bad_profile("it is damaged: '" + name + "' is not a number from 1 to " + std::to_string(most));
  }
  return value;
}

}  // namespace

Profile Profile::defaults(std::span<const GpuInfo> gpus, unsigned threads) {
  Profile profile;
  for (const GpuInfo& gpu : gpus) {
    profile.machine +=
        std::string(gpu.name) + " (" + std::to_string(gpu.multiprocessors) + " SMs), ";
  }
  profile.machine += std::to_string(threads) + " CPU threads";
  for (size_t set = 0; set < kSetCount; ++set) {
    for (size_t op = 0; op < kOperationCount; ++op) {
      profile.crossover[set][op] =
          default_crossover(kSets[set], static_cast<Operation>(op), threads);
    }
  }
  return profile;
}

Profile Profile::parse(std::string_view text) {
  if (text.size() > kMaxFileBytes) bad_profile("it is larger than 64 KiB");
  const auto shallow = [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) bad_profile("it is damaged: it is nested too deeply");
    return true;
  };
  const Json json = Json::parse(text, shallow, false);
  if (json.is_discarded()) bad_profile("it is damaged: it is not JSON");
  if (const uint32_t version = number(json, "version", UINT32_MAX); version != kFormatVersion) {
    bad_profile("it has format version " + std::to_string(version) +
                ", which a later release wrote");
  }
  if (!member(json, "machine").is_string()) bad_profile("it is damaged: 'machine' is not text");
  Profile profile;
  profile.machine = json["machine"];
  profile.shape = {number(json, "batch_work", 4096), number(json, "verify_spread", 64)};
  for (size_t set = 0; set < kSetCount; ++set) {
    const Json& sizes = member(member(json, "crossover"), kSets[set].name);
    for (size_t op = 0; op < kOperationCount; ++op) {
      profile.crossover[set][op] = number(sizes, kOperationNames[op], kNever);
    }
  }
  return profile;
}

std::string Profile::to_text() const {
  Json json = {{"version", kFormatVersion},
               {"machine", machine},
               {"batch_work", shape.batch_work},
               {"verify_spread", shape.verify_spread}};
  for (size_t set = 0; set < kSetCount; ++set) {
    for (size_t op = 0; op < kOperationCount; ++op) {
      json["crossover"][kSets[set].name][kOperationNames[op]] = crossover[set][op];
    }
  }
  return json.dump(2) + "\n";
}

std::string profile_path(const Settings& settings) {
  if (!settings.profile.empty()) return settings.profile;
  for (const auto& [variable, folder] :
       {std::pair("XDG_CONFIG_HOME", ""), std::pair("HOME", "/.config")}) {
    const char* base = secure_getenv(variable);
    if (base != nullptr && *base != '\0')
      return std::string(base) + folder + "/hashgrove/profile.json";
  }
  return "";
}

std::string load_profile(const std::string& path, Profile& profile) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file && errno == ENOENT) return "none; defaults are in force";
  try {
    std::string text(Profile::kMaxFileBytes + 1, '\0');
    const ssize_t size = file ? read(file.get(), text.data(), text.size()) : -1;
    if (size < 0) throw_system_error("it cannot be read");
    const Profile saved = Profile::parse(std::string_view(text).substr(0, size));
    if (saved.machine != profile.machine)
      bad_profile("it was measured on another machine: " + saved.machine);
    profile = saved;
    return path + " is in force";
  } catch (const Error& error) {
    return path + " is ignored, because " + error.what();
  }
}

}  // namespace hashgrove
