// hashgrove key. Each returns the exit status, or throws an Error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hashgrove::cli {

struct KeyOptions {
  std::string key;  // a file; for a held key, or its label or the start of its ID
  std::string passin;
  std::string passout;
  std::optional<std::string> label;
  std::string algorithm;
  std::string out = "-";
  std::vector<std::string> users;
  std::vector<std::string> tls_users;
  bool json = false;
  bool unencrypted = false;
  bool force = false;
  std::optional<uint64_t> skip;
  std::optional<uint64_t> count;
  std::optional<uint64_t> end;
  std::optional<uint64_t> take;
  std::string after;
  std::string public_key;  // a file
  std::string format = "pem";
  bool prehash = false;
};

int run_key_new(const KeyOptions& options);
int run_key_import(const KeyOptions& options);
int run_key_export(const KeyOptions& options);
int run_key_list(const KeyOptions& options);
int run_key_show(const KeyOptions& options);
int run_key_public(const KeyOptions& options);
int run_key_seal();
int run_key_allow(const KeyOptions& options);
int run_key_deny(const KeyOptions& options);
int run_key_reference(const KeyOptions& options);
int run_key_adopt(const KeyOptions& options);
int run_key_delete(const KeyOptions& options);

}  // namespace hashgrove::cli
