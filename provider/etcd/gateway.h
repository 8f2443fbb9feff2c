// An etcd cluster, through whichever of its members answers. Every reading needs a quorum.
#pragma once

#include <atomic>
#include <mutex>

#include "provider/config/settings.h"
#include "provider/curl/module.h"
#include "provider/etcd/messages.h"
#include "provider/store/file_lock.h"

namespace hashgrove::etcd {

inline constexpr std::chrono::seconds kPatience{10};

class Gateway {
 public:
  // Loads nothing yet.
  explicit Gateway(const Settings& settings);

  // Throws Reason::bad_key_store, and a transaction may then have been made or not. It may also
  // reach the cluster more than once. A revision that the cluster lacks has no entries.
  Answer send(const std::string& request, const StillWanted& wanted);
  // Those whose names start so, and that have changed at that revision or later.
  Entries read_changes(const std::string& prefix, uint64_t revision, const StillWanted& wanted);

 private:
  HttpClient& client();

  const std::vector<std::string> members_;
  const std::string ca_;
  const std::string identity_;
  std::atomic<size_t> last_to_answer_{0};
  std::mutex mutex_;
  std::unique_ptr<HttpClient> client_;
};

}  // namespace hashgrove::etcd
