// hashgrove key allow, deny, adopt, delete and seal: the commands that change what the store has.

#include "provider/cli/key/key_commands.h"

#include <filesystem>
#include <iostream>

#include "provider/cli/commands.h"
#include "provider/cli/common/files.h"
#include "provider/cli/common/printable.h"
#include "provider/cli/key/key_context.h"
#include "provider/store/key_rows.h"

namespace hashgrove::cli {
namespace {

// Such a server's workers cannot see the store, and nothing records that they exist.
void name_who_is_out_of_reach(const KeyCommand& context, const ListedKey& key) {
  if (!context.settings().service.empty() || names_etcd(context.settings().keys) ||
      (key.record && key.record->reference.tall_set()))
    return;
  std::cerr << "hashgrove: this cannot reach a server that loaded the reference as root without "
               "the service; restart any such server\n";
}

size_t unlimited_users(const ListedKey& key) {
  return key.record ? key.record->allowed.size() - key.record->tls_only.size() : 0;
}

void set_right(KeyCommand& context, const KeyId& id, const std::vector<std::string>& names,
               KeyStore::Right right) {
  std::vector<User> users(names.size());
  std::ranges::transform(names, users.begin(), User::named);
  if (!users.empty()) context.store().set_right(id, users, right);
}

// Where the signed file lies beside FILE.sig, that shows whether it is this key's signature.
uint64_t index_in(KeyCommand& context, const KeyId& id, const std::string& path) {
  const ListedKey key = context.store().describe_without_waiting(id);
  if (!key.record || !key.record->stateful())
    throw Error(Reason::invalid_parameter,
                "only an XMSS or LMS signature has an index; give --count");
  const Key held = Key::of_reference(key.record->reference);
  const SecretBytes signature = read_small_file(path, held.signature_bytes());
  Request request{.bare_lms = Request::has_bare_size(held, signature)};
  std::optional<uint64_t> index = request.index_of(held, signature);
  const std::string message = std::filesystem::path(path).replace_extension();
  if (std::error_code absent;
      path.ends_with(".sig") && std::filesystem::is_regular_file(message, absent)) {
    InputFile input(message);
    Workspace workspace(context.runtime());
    Task task;
    request.reader = [&](const Message::Sink& sink) { input.read(sink); };
    Keyring::begin_verifying(workspace, held, request, signature, task);
    if (task.status != Status::ok) index.reset();
  }
  if (!index)
    throw Error(Reason::invalid_parameter, path + " is not a signature of the key " + short_id(id));
  return *index;
}

void adopt(KeyCommand& context, const KeyId& id, const KeyOptions& options) {
  Adoption adoption{options.skip.value_or(0), options.count, {}, options.end, options.force};
  if (!options.after.empty()) adoption.after = index_in(context, id, options.after);
  context.store().adopt(id, adoption);
  const ListedKey key = context.store().describe(id);
  std::cout << short_id(id) << ": " << key.signatures.value() << " signatures counted";
  if (key.ranges) std::cout << ", " << key.ranges->left() << " left";
  std::cout << '\n';
}

// A key file that this store has never seen gets its count here.
KeyId key_to_adopt(KeyCommand& context, const KeyOptions& options) {
  try {
    if (const std::optional<Key> file = KeyCommand::file_of(options, KeyPart::private_key)) {
      context.keyring().count_for(*file);
      return KeyReference(file->algorithm(), file->public_key()).id();
    }
  } catch (const Error& error) {
    if (error.reason() != Reason::not_a_private_key) throw;
  }
  return context.find(options);
}

}  // namespace

int run_key_allow(const KeyOptions& options) {
  if (options.users.empty() && options.tls_users.empty())
    throw Error(Reason::invalid_parameter, "USER is required, or --allow-tls USER");
  KeyCommand context;
  const KeyId id = context.find(options);
  set_right(context, id, options.users, KeyStore::Right::all);
  if (options.tls_users.empty()) return 0;
  const ListedKey before = context.store().describe_without_waiting(id);
  set_right(context, id, options.tls_users, KeyStore::Right::tls);
  if (unlimited_users(context.store().describe_without_waiting(id)) < unlimited_users(before))
    name_who_is_out_of_reach(context, before);
  return 0;
}

int run_key_deny(const KeyOptions& options) {
  KeyCommand context;
  const KeyId id = context.find(options);
  set_right(context, id, options.users, KeyStore::Right::none);
  name_who_is_out_of_reach(context, context.store().describe_without_waiting(id));
  return 0;
}

int run_key_adopt(const KeyOptions& options) {
  const bool is_absolute = options.count || !options.after.empty();
  if (!options.skip && !is_absolute && !options.force) {
    throw Error(
        Reason::invalid_parameter,
        "give --skip N, where N is at least the signatures that were made on other machines "
        "since this one's last; or --after with the newest signature; or --count N");
  }
  KeyCommand context;
  if (!options.key.empty()) {
    adopt(context, key_to_adopt(context, options), options);
    return 0;
  }
  if (is_absolute || options.end)
    throw Error(Reason::invalid_parameter, "--count, --after and --end need a key");
  std::optional<int> status;
  for_each_key(context.store(), {}, false, [&](const ListedKey& key) {
    if (!key.needs_adopting) return true;
    try {
      adopt(context, key.id, options);
      status = status.value_or(0);
    } catch (const Error& error) {
      std::cerr << "hashgrove: " << printable(error.message()) << '\n';
      status = kExitError;
    }
    return true;
  });
  if (status) return *status;
  throw Error(Reason::invalid_parameter,
              "no key in " + context.store().location() + " waits to be adopted");
}

int run_key_delete(const KeyOptions& options) {
  KeyCommand context;
  const ListedKey key = context.store().describe_without_waiting(context.find(options));
  if (!options.force && isatty(STDIN_FILENO) != 0) {
    std::cerr << "Destroy the key " << summary_of(key) << " for good? [y/N] " << std::flush;
    std::string answer;
    std::getline(std::cin, answer);
    if (lowercase(answer) != "y" && lowercase(answer) != "yes")
      throw Error(Reason::cancelled, "the key stays");
  }
  context.store().remove(key.id);
  std::cout << "Destroyed the key " << summary_of(key) << ".\n";
  name_who_is_out_of_reach(context, key);
  return 0;
}

int run_key_seal() {
  KeyCommand context;
  const size_t count = context.store().seal();
  std::cout << printable(context.store().location()) << " is sealed, with " << count
            << " keys that were not. Older backups still have those in the clear.\n";
  return 0;
}

}  // namespace hashgrove::cli
