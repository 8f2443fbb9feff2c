#include "provider/etcd/gateway.h"

#include <algorithm>
#include <thread>

#include "provider/config/modules.h"

namespace hashgrove::etcd {
namespace {

std::string problem_of(const HttpAnswer& answer) {
  if (answer.timed_out) return "it is slow, cut off, or without a quorum";
  return answer.status == 0 ? answer.body : parse_refusal(answer.body);
}

}  // namespace

Gateway::Gateway(const Settings& settings)
    : members_(etcd_members(settings.keys)), ca_(settings.etcd_ca), identity_(settings.etcd_cert) {}

HttpClient& Gateway::client() {
  const std::lock_guard lock(mutex_);
  if (client_) return *client_;
  const auto is_secure = [](const std::string& url) { return url.starts_with("https:"); };
  if ((ca_.empty() || identity_.empty()) && std::ranges::any_of(members_, is_secure))
    throw Error(Reason::invalid_setting,
                "etcd over https needs the settings `etcd_ca` and `etcd_cert`");
  client_ = load_module<CurlModule>("curl").open(ca_, identity_);
  return *client_;
}

// A member that hangs costs little at first, and a cluster that is slow gets longer each round.
Answer Gateway::send(const std::string& request, const StillWanted& wanted) {
  using namespace std::chrono;
  const steady_clock::time_point deadline = steady_clock::now() + kPatience;
  std::string problems;
  for (milliseconds limit = 500ms; steady_clock::now() < deadline; limit *= 2) {
    bool may_pass = false;
    const size_t first = last_to_answer_;
    for (size_t turn = 0; turn < members_.size(); ++turn) {
      const milliseconds left = ceil<milliseconds>(deadline - steady_clock::now());
      if (left <= 0ms) break;
      const size_t member = (first + turn) % members_.size();
      const HttpAnswer answer =
          client().post(members_[member] + "/v3/kv/txn", request, std::min(limit, left));
      if (answer.status == 200) {
        last_to_answer_ = member;
        return parse_answer(answer.body);
      }
      if (answer.status != 0 && is_out_of_range(answer.body)) return {};
      if (turn == 0) problems.clear();
      problems.append(turn == 0 ? "" : "; ")
          .append(members_[member])
          .append(": ")
          .append(problem_of(answer));
      may_pass = may_pass || answer.timed_out || answer.status >= 500;
      if (wanted && !wanted()) throw Error(Reason::cancelled);
    }
    if (!may_pass) break;
    limit = std::min<milliseconds>(limit, 2s);
    std::this_thread::sleep_for(100ms);
  }
  throw Error(Reason::bad_key_store, "etcd fails at " + problems);
}

Entries Gateway::read_changes(const std::string& prefix, uint64_t revision,
                              const StillWanted& wanted) {
  std::string end = prefix;
  ++end.back();
  Entries all;
  for (std::string first = prefix;; first = all.rbegin()->first + '\0') {
    Answer page = send(request_for_changes(first, end, revision), wanted);
    const size_t known = all.size();
    all.merge(page.entries);
    if (!page.more || all.size() == known) return all;
  }
}

}  // namespace hashgrove::etcd
