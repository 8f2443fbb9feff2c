#include "provider/cli/service/serve_check.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "provider/cli/common/printable.h"
#include "provider/store/key_rows.h"

namespace hashgrove::cli {
namespace {

using Right = KeyStore::Right;

std::vector<User> users_named(const std::vector<std::string>& names) {
  std::vector<User> users;
  for (const std::string& name : names) users.emplace_back(User::named(name)).check_exists();
  return users;
}

bool ends_in_port(const std::string& text) {
  const size_t colon = text.rfind(':');
  return colon != std::string::npos && colon + 1 < text.size() &&
         text.find_first_not_of("0123456789", colon + 1) == std::string::npos;
}

}  // namespace

// The narrower right wins, so that --allow-tls can restrict a user whom the packaged unit admits.
// Unless some hosts are named, the keys alone say which hosts may sign.
service::Admission admission_of(const ServeOptions& options) {
  return {[users = users_named(options.users), tls_users = users_named(options.tls_users),
           optional = options.optional_users](const User& user) {
    using std::ranges::any_of;
    const auto is_user = [&](const User& named) {
      return user.id ? named.id == user.id : named.name == user.name;
    };
    if (any_of(tls_users, is_user)) return Right::tls;
    const bool admits_any_host =
        !any_of(users, &User::is_host) && !any_of(tls_users, &User::is_host);
    return (user.is_host() && admits_any_host) || any_of(users, is_user) ||
                   any_of(optional, is_user, User::named)
               ? Right::all
               : Right::none;
  }};
}

void check_socket_name(const std::string& name) {
  if (name.starts_with('@') || name.starts_with('/') || name.starts_with('.') ||
      !ends_in_port(name))
    return;
  throw Error(Reason::invalid_setting,
              name +
                  " looks like a network address, and the service listens only on Unix sockets; "
                  "the manual's page on fleets puts HAProxy before it");
}

// A port alone would mean every address.
void check_metrics_address(const std::string& address) {
  if (address.empty() || (ends_in_port(address) && !address.starts_with(':'))) return;
  throw Error(Reason::invalid_setting, "--metrics " + address + ": expected ADDRESS:PORT");
}

// One damaged key must not stop the others, but a service that could use none would only refuse.
void check_store(Runtime& runtime) {
  const KeyStore& store = runtime.keyring().keys().store();
  if (store.location().empty()) return;
  std::vector<KeyId> ids;
  try {
    ids = store.ids();
  } catch (const Error& error) {
    if (error.reason() != Reason::not_allowed) throw;
    if (runtime.settings().keys.empty()) return;
    throw Error(Reason::bad_key_store,
                store.location() + " does not belong to the service's user, " +
                    User::with_id(geteuid()).name + "; give the service a copy that does");
  }
  std::optional<Error> first;
  for (const KeyId& id : ids) {
    try {
      store.load(id);
      return;
    } catch (const Error& error) {
      if (!first && error.reason() != Reason::unknown_key) first = error;
    }
  }
  if (first) throw Error(*first);
}

bool report_users_left_out(Runtime& runtime, const service::Admission& admission) {
  const KeyStore& store = runtime.keyring().keys().store();
  bool none = true;
  if (std::error_code absent;
      !names_etcd(store.location()) && !std::filesystem::exists(store.location(), absent))
    return none;
  for_each_key(store, {}, false, [&](const ListedKey& key) {
    if (!key.record || key.deleted) return true;
    for (const std::string& name : key.record->allowed) {
      const User user = User::named(name);
      if ((!user.id && !user.is_host()) || admission.of(user) != Right::none) continue;
      std::cerr << printable("hashgrove: the key " + short_id(key.id) + " allows " + user.name +
                             ", and the service does not; add that user to --allow-tls or --allow, "
                             "or deny the key to them")
                << '\n';
      none = false;
    }
    return true;
  });
  return none;
}

}  // namespace hashgrove::cli
