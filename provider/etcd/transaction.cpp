#include "provider/etcd/transaction.h"

#include <sys/random.h>

#include "provider/base/error.h"
#include "provider/base/line_log.h"
#include "provider/etcd/layout.h"

namespace hashgrove::etcd {

Transaction::Transaction(Gateway& gateway, const std::vector<std::string>& names,
                         StillWanted wanted)
    : gateway_(gateway), wanted_(std::move(wanted)), revision_(read(names)) {}

uint64_t Transaction::read(const std::vector<std::string>& names) {
  Answer answer = gateway_.send(request_for(names), wanted_);
  for (const std::string& name : names) read_.emplace(name, std::move(answer.entries[name]));
  return answer.revision;
}

const Entry& Transaction::get(const std::string& name) {
  if (!read_.contains(name)) read({name});
  return read_.at(name);
}

void Transaction::put(const std::string& name, Bytes value) {
  puts_[name].value.assign(value.begin(), value.end());
}

void Transaction::log(const std::string& line) {
  std::array<uint8_t, 8> unique{};
  if (getrandom(unique.data(), unique.size(), 0) != std::ssize(unique))
    throw Error(Reason::no_entropy);
  receipt_ = kLogPrefix + time_for_log() + "-" + to_hex(unique);
  put(receipt_, bytes_of(line));
}

bool Transaction::commit() {
  if (puts_.empty()) return true;
  try {
    const Answer answer = gateway_.send(request_to_commit(read_, puts_, receipt_), wanted_);
    return answer.succeeded || answer.entries.contains(receipt_);
  } catch (const Error& error) {
    if (error.reason() != Reason::bad_key_store) throw;
    throw Error(error.reason(),
                std::string(error.what()) + "; the change was made whole or not at all");
  }
}

}  // namespace hashgrove::etcd
