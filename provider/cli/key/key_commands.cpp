#include "provider/cli/key/key_commands.h"

#include <algorithm>
#include <filesystem>

#include "provider/cli/common/files.h"
#include "provider/cli/common/inputs.h"
#include "provider/cli/common/interruption.h"
#include "provider/cli/common/key_argument.h"
#include "provider/cli/common/private_library.h"
#include "provider/cli/common/progress.h"
#include "provider/config/config_file.h"
#include "provider/signing/runtime.h"

namespace hashgrove::cli {
namespace {

constexpr size_t kLeastIdDigits = 8;
constexpr size_t kMaxReferenceFileBytes = 4096;

// These commands work on the store itself, and need no running service.
Settings local_settings() {
  Settings settings = load_settings();
  settings.service.clear();
  if (settings.backend == Place::service) settings.backend.reset();
  return settings;
}

KeyStore the_store() { return KeyStore(load_settings()); }

std::vector<uid_t> users_of(const KeyOptions& options) {
  std::vector<uid_t> users;
  for (const std::string& name : options.users) {
    try {
      users.push_back(find_user(name));
    } catch (const Error& error) {
      throw Error(Reason::invalid_parameter, error.what());
    }
  }
  return users;
}

KeyId named_key(const KeyStore& store, const std::string& name) {
  if (name.empty())
    throw Error(Reason::invalid_parameter, "name the key, by its reference's file or its ID");
  if (std::error_code absent; name == "-" || std::filesystem::exists(name, absent)) {
    const Key file = read_key_argument(name, "", KeyPart::public_key);
    return KeyReference(file.algorithm(), file.public_key()).id();
  }
  const std::string start = lowercase(name);
  if (start.size() < kLeastIdDigits ||
      start.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw Error(Reason::invalid_parameter,
                name + " is neither a file nor the first 8 or more digits of a key's ID");
  }
  std::vector<KeyId> ids = store.ids();
  std::erase_if(ids, [&](const KeyId& id) { return !to_hex(id).starts_with(start); });
  if (ids.empty())
    throw Error(Reason::unknown_key, "the key store " + store.location() + " has no key " + name);
  if (ids.size() > 1)
    throw Error(Reason::invalid_parameter, "several keys' IDs start with " + name);
  return ids.front();
}

// Another reference can be written again, but anything else may be the only copy of a key.
void check_reference_output(const Inputs& inputs, const std::string& path) {
  inputs.check_output(path);
  check_writable(path);
  if (std::error_code absent; is_stream(path) || !std::filesystem::exists(path, absent)) return;
  const SecretBytes old = read_small_file(path, kMaxReferenceFileBytes);
  if (old.empty()) return;
  const std::string_view text(reinterpret_cast<const char*>(old.data()), old.size());
  const size_t block = text.find("-----BEGIN ");
  if (old.size() > kMaxReferenceFileBytes || block != text.rfind("-----BEGIN ") ||
      !is_reference(old)) {
    throw Error(Reason::invalid_parameter, path + " exists and is not a reference, so it stays");
  }
}

void write_reference(const Key& key, const std::string& path) {
  write_atomically(path, write_key_file(key, {KeyPart::private_key}));
}

void hand_out(const Key& key, const std::string& path) {
  const KeyReference& reference = *key.reference();
  try {
    write_reference(key, path);
  } catch (const Error& error) {
    throw Error(error.reason(), std::string(error.what()) +
                                    "; the key is in the store, and `hashgrove key reference " +
                                    short_id(reference.id()) + "` writes its reference");
  }
  if (!is_stream(path)) std::cout << short_id(reference.id()) << '\n' << std::flush;
}

int set_allowed(const KeyOptions& options, bool allowed) {
  if (options.users.empty()) throw Error(Reason::invalid_parameter, "name at least one user");
  const KeyStore store = the_store();
  store.set_allowed(named_key(store, options.key), users_of(options), allowed);
  return 0;
}

}  // namespace

int run_key_new(const KeyOptions& options) {
  NewKey key{.kind = KeyKind::named(options.algorithm), .held = true, .allowed = users_of(options)};
  const PrivateLibrary library(false);
  Runtime runtime(local_settings(), library.get());
  check_reference_output(Inputs(runtime.settings()), options.out);
  const Uninterrupted until_the_reference_is_written;
  Progress progress;
  key.progress = [&](double done) {
    if (progress.due())
      progress.show(std::to_string(static_cast<int>(100 * done)) + "% of the key's tree is built");
    return !Uninterrupted::signal_waits();
  };
  const Key reference = runtime.keyring().make(key);
  progress.hide();
  hand_out(reference, options.out);
  return 0;
}

int run_key_import(const KeyOptions& options) {
  const std::vector<uid_t> users = users_of(options);
  const PrivateLibrary library(false);
  Runtime runtime(local_settings(), library.get());
  Inputs inputs(runtime.settings());
  inputs.add(options.key);
  inputs.add_passphrase(options.passin);
  check_reference_output(inputs, options.out);
  const Key file = read_key_argument(options.key, options.passin, KeyPart::private_key);
  if (!file.has_secret())
    throw Error(Reason::not_a_private_key, options.key + " is a reference, and has no secret");
  const Uninterrupted until_the_reference_is_written;
  hand_out(runtime.keyring().import(file, users), options.out);
  return 0;
}

int run_key_allow(const KeyOptions& options) { return set_allowed(options, true); }
int run_key_deny(const KeyOptions& options) { return set_allowed(options, false); }

int run_key_reference(const KeyOptions& options) {
  const KeyStore store = the_store();
  const KeyReference reference = store.load(named_key(store, options.key)).record.reference;
  Inputs inputs(load_settings());
  inputs.add(options.key);
  check_reference_output(inputs, options.out);
  write_reference(Key::of_reference(reference), options.out);
  return 0;
}

int run_key_adopt(const KeyOptions& options) {
  if (!options.skip && !options.count) {
    throw Error(Reason::invalid_parameter,
                "give --skip N, where N is at least the signatures made since the copy was taken");
  }
  const KeyStore store = the_store();
  std::vector<KeyId> ids;
  if (!options.key.empty()) {
    ids.push_back(named_key(store, options.key));
  } else if (!options.count) {
    for (const ListedKey& key : store.list()) {
      if (key.needs_adopting) ids.push_back(key.id);
    }
  }
  if (ids.empty()) {
    throw Error(Reason::invalid_parameter,
                options.count ? "--count needs a key"
                              : "no key in " + store.location() + " waits to be adopted");
  }
  for (const KeyId& id : ids) {
    const uint64_t count = store.adopt(id, options.skip.value_or(0), options.count);
    std::cout << short_id(id) << ": " << count << " signatures counted";
    if (const std::optional<uint64_t> left = store.load(id).record.signatures_left(count))
      std::cout << ", " << *left << " left";
    std::cout << '\n';
  }
  return 0;
}

int run_key_delete(const KeyOptions& options) {
  const KeyStore store = the_store();
  store.remove(named_key(store, options.key));
  return 0;
}

}  // namespace hashgrove::cli
