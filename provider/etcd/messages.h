// The requests and answers of etcd's JSON gateway. All of ours are transactions.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace hashgrove::etcd {

struct Entry {
  std::string value;
  uint64_t revision = 0;  // of its last change, or 0 if it is absent

  explicit operator bool() const { return revision != 0; }
  bool operator==(const Entry&) const = default;
};

using Entries = std::map<std::string, Entry, std::less<>>;

std::string request_for(const std::vector<std::string>& names);
// As it was at that revision.
std::string request_for_past(const std::string& name, uint64_t revision);
// A page of those from `first` to before `end` that have changed since that revision.
std::string request_for_changes(const std::string& first, const std::string& end,
                                uint64_t revision);
// The puts are made only if nothing that was read has changed. Otherwise `receipt` is read.
std::string request_to_commit(const Entries& read, const Entries& puts, const std::string& receipt);

struct Answer {
  uint64_t revision = 0;  // the cluster's
  bool succeeded = false;
  bool more = false;
  Entries entries;
};

// Throws Reason::bad_key_store.
Answer parse_answer(const std::string& text);
// Whether an answer with an error's status says that a revision is compacted, or still to come.
bool is_out_of_range(const std::string& text);
// What an answer with an error's status says.
std::string parse_refusal(const std::string& text);

}  // namespace hashgrove::etcd
