// What a fleet's signer reads from others: PROXY headers, etcd's answers, and its entries.

#include "provider/etcd/layout.h"
#include "provider/service/proxy_header.h"
#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {

void run(Bytes input) {
  unless_refused(Reason::not_allowed, [&] {
    const User user = service::parse_proxy_header(input).user;
    insist(!user.id && user.is_host() && User::named(user.name).name == user.name);
    user.check_exists();
  });
  const std::string text(as_text(input));
  insist(etcd::parse_refusal(text).size() <= text.size());
  unless_refused(Reason::bad_key_store, [&] {
    const etcd::Answer answer = etcd::parse_answer(text);
    insist(answer.revision != 0);
    for (const auto& [name, entry] : answer.entries) insist(static_cast<bool>(entry));
  });
  const etcd::Entry entry{text, 1};
  unless_refused(Reason::bad_key_store, [&] { etcd::generation_in(entry); });
  unless_refused(Reason::bad_key_store, [&] { etcd::count_in(entry, {}); });
  unless_refused(Reason::bad_key_store, [&] { etcd::SharedRanges::in(entry, {}, 0); });
  if (etcd::has_key(entry)) unless_refused(Reason::bad_key_store, [&] { etcd::key_in(entry, {}); });
}

}  // namespace hashgrove::fuzz
