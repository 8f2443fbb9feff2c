#include "cpu/lanes/isa.h"

#include <algorithm>

#include "cpu/core/contract/threads.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace hashgrove::cpu {
namespace {

Isa combine(const HashUnits& bulk, const HashUnits& serial) {
  return {{&bulk.sha256, &serial.sha256},
          {&bulk.sha512, &serial.sha512},
          {&bulk.keccak, &serial.keccak}};
}

// The best of three runs of a few microseconds, of which the first only warms the caches.
[[maybe_unused]] double trial_rate(const HashUnit& unit) {
  return std::max({hash_rate(unit, {}), hash_rate(unit, {}), hash_rate(unit, {})});
}

#ifdef __x86_64__

bool has_sha_ni() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (ebx & bit_SHA) != 0 &&
         __builtin_cpu_supports("sse4.1");
}

std::optional<Isa> find_native(std::string_view name) {
  // These built-ins also check that the operating system saves the registers.
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f");
  const bool sha_ni = has_sha_ni();
  const bool automatic = name == "auto";
  Isa isa = avx2 ? combine(kAvx2Units, kBmiUnits) : combine(kPortableUnits, kPortableUnits);

  if (avx512 && (automatic || name == "avx512")) {
    isa = combine(kAvx512Units, kBmiUnits);
    if (sha_ni) isa.sha256.serial = &kShaNiSerialUnit;
    // On some processors the vector Keccak beats the scalar one even in a single lane.
    if (trial_rate(kAvx512Units.keccak) / 8 > trial_rate(kBmiUnits.keccak)) {
      isa.keccak.serial = isa.keccak.bulk;
    }
    return isa;
  }
  if (sha_ni && (automatic || name == "sha-ni")) {
    // Which of the two is faster in bulk differs between makers and generations.
    if (!automatic || trial_rate(kShaNiUnit) > trial_rate(*isa.sha256.bulk)) {
      isa.sha256.bulk = &kShaNiUnit;
    }
    isa.sha256.serial = &kShaNiSerialUnit;
    return isa;
  }
  if (automatic || (avx2 && name == "avx2")) return isa;
  return std::nullopt;
}

#elif defined(__aarch64__)

std::optional<Isa> find_native(std::string_view name) {
  const unsigned long features = getauxval(AT_HWCAP);
  const bool sha2 = (features & HWCAP_SHA2) != 0;
  const bool sha3 = sha2 && (features & HWCAP_SHA3) != 0 && (features & HWCAP_SHA512) != 0;
  Isa isa = combine(kNeonUnits, kPortableUnits);
  if (name == "neon") return isa;
  if (sha2) isa.sha256 = {&kArmSha256Unit, &kArmSha256SerialUnit};
  if (sha2 && name == "arm-sha2") return isa;
  if (sha3) {
    isa.sha512 = {&kArmSha512Unit, &kArmSha512Unit};
    isa.keccak = {&kArmKeccakUnit, &kArmKeccakUnit};
  }
  if (sha3 && name == "arm-sha3") return isa;
  if (name != "auto") return std::nullopt;
  // Some cores have the SHA3 instructions on a single pipe, and scalar code has rotations for free.
  const auto prefer = [](UnitPair& units, const HashUnit& vector, const HashUnit& scalar) {
    if (trial_rate(vector) > trial_rate(*units.bulk)) units = {&vector, &scalar};
    if (trial_rate(scalar) > trial_rate(*units.bulk)) units = {&scalar, &scalar};
  };
  prefer(isa.sha512, kNeonUnits.sha512, kPortableUnits.sha512);
  prefer(isa.keccak, kNeonUnits.keccak, kPortableUnits.keccak);
  return isa;
}

#else

std::optional<Isa> find_native(std::string_view name) {
  return name == "auto" ? find_isa("portable") : std::nullopt;
}

#endif

}  // namespace

std::optional<Isa> find_isa(std::string_view name) {
  if (name == "portable") return combine(kPortableUnits, kPortableUnits);
  return find_native(name);
}

std::vector<std::string_view> supported_isas() {
  std::vector<std::string_view> names;
  for (const std::string_view name : kIsaNames) {
    if (name != "auto" && find_isa(name)) names.push_back(name);
  }
  return names;
}

double hash_rate(const HashUnit& unit, std::chrono::duration<double> duration) {
  const uint32_t steps = duration.count() == 0 ? 4 : 240;
  LaneInput input{};
  Row value[2 * kMaxWords] = {};
  double calls = 0;
  std::chrono::duration<double> elapsed{};
  const Clock::time_point start = Clock::now();
  do {
    if (unit.chain[0] != nullptr) {
      unit.chain[0](input, {value, steps}, unit.width);
    } else {
      for (uint32_t step = 0; step < steps; ++step)
        unit.pair[1](input, value, 2, value, unit.width);
    }
    calls += steps * unit.width;
    elapsed = Clock::now() - start;
  } while (elapsed < duration);
  return calls / elapsed.count();
}

}  // namespace hashgrove::cpu
