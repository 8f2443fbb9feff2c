// The subcommands. Each returns the exit status, or throws an Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "provider/config/settings.h"

namespace hashgrove::cli {

inline constexpr int kExitNegative = 1;  // a bad signature, or a failed `info --check`
inline constexpr int kExitError = 2;

struct InfoOptions {
  bool check = false;
  bool json = false;
  std::string key;  // a file whose signing is checked too
  std::string passin;
};
int run_info(const InfoOptions& options);
int run_algorithms(bool json);
int run_config(const NamedValues& settings);

enum class StatusFormat : uint8_t { table, json, prometheus };
// An empty `socket` stands for the `service` setting.
int run_status(const std::string& socket, StatusFormat format);

struct FileOptions {
  std::string key;
  std::string passin;
  std::string context;
  std::optional<std::string> hex_context;
  std::string signature;  // in place of FILE.sig
  std::string format;     // of the signatures: raw or lms, or empty
  std::string algorithm;  // of a raw public key
  bool json = false;
  bool deterministic = false;
  bool digest = false;  // each file holds a digest of the message
  std::vector<std::string> files;
};
int run_sign(const FileOptions& options);
int run_verify(const FileOptions& options);

struct BenchOptions {
  std::vector<std::string> sets = {"SHA2-128f", "SHA2-128s"};
  std::vector<std::string> operations = {"keygen", "sign", "verify"};
  std::vector<std::string> backends;  // by default, all that are present
  std::vector<std::string> loads = {"1", "64", "peak"};
  double seconds = 0.5;
  double warm_seconds = 0;  // 0 turns the caches off
  bool buffer = false;      // batches keep their signatures in hashgrove_buffer_new()'s memory
  bool json = false;
  std::string key;  // a key file or reference for the EVP loads to sign with
};
int run_bench(const BenchOptions& options);

int run_tune(const std::string& output);

}  // namespace hashgrove::cli
