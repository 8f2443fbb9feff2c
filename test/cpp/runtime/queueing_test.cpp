// Who waits, for how long, and what is dropped.

#include "cpu/core/contract/latch.h"
#include "test/cpp/support/service_fixture.h"

namespace hashgrove::test {
namespace {

using namespace std::chrono_literals;

// Signatures that are submitted and not awaited.
class Flood {
 public:
  Flood(Runtime& runtime, const Case& example, size_t count, Priority priority)
      : engine_(runtime.engine()), cases_(count, example), latch_(count) {
    std::vector<Job*> jobs;
    for (auto& [task, body] : cases_) {
      body.resize(task.params->body_bytes());
      task.body = body.data();
      task.operation = Operation::sign;
      task.priority = priority;
      task.cancelled = &cancelled_;
      task.owner = &latch_;
      task.on_done = Latch::count_down_owner;
      jobs.push_back(&task);
    }
    engine_.submit(jobs);
  }
  ~Flood() { cancel(); }

  // Returns how many were dropped.
  size_t cancel() {
    cancelled_ = true;
    engine_.drop_cancelled();
    latch_.wait();
    return std::ranges::count(cases_, Status::cancelled, [](Case& c) { return c.task.status; });
  }

 private:
  Engine& engine_;
  std::vector<Case> cases_;
  std::atomic<bool> cancelled_{false};
  Latch latch_;
};

class Queueing : public testing::Test {
 protected:
  static constexpr size_t kFlood = 900;

  void expect_signs(Runtime& runtime) {
    expect_same(run_all(runtime, cases_, Operation::sign), expected_);
  }
  static size_t served() { return RunningService::status()["signatures"]; }

  Runtime cpu_{settings_with({{"threads", "1"}}), nullptr};
  std::vector<Case> cases_ = random_cases(cpu_, set("SHAKE-192f"), 1, 1, 1);
  std::vector<Case> expected_ = run_all(cpu_, cases_, Operation::sign);
  Settings forced_ = RunningService::client_settings({{"backend", "service"}});
};

TEST_F(Queueing, BulkJobsGiveWayAndCancelledOnesAreDropped) {
  for (const char* check : {"off", "on"}) {
    Runtime runtime(settings_with({{"threads", "1"}, {"fault_check", check}}), nullptr);
    Flood flood(runtime, cases_[0], kFlood, Priority::bulk);
    expect_signs(runtime);
    EXPECT_GT(flood.cancel(), kFlood / 2);
    EXPECT_EQ(runtime.engine().in_flight(), 0U);
  }
}

TEST_F(Queueing, BulkJobsAreNotStarved) {
  JobQueue queue;
  std::vector<Job> jobs(100, {.params = kSets});
  jobs[0].priority = Priority::bulk;
  for (Job& job : jobs) queue.push(std::array{&job});
  size_t turns = 0;
  JobList cancelled;
  for (Job* taken[1]; queue.take(taken, cancelled)[0] != jobs.data();) ++turns;
  EXPECT_EQ(turns, 7U);
}

TEST_F(Queueing, TheServiceDropsWhatItsClientCancels) {
  const RunningService service(NamedValues{{"threads", "1"}});
  Runtime client(forced_, nullptr);
  Flood flood(client, cases_[0], kFlood, Priority::normal);
  ASSERT_TRUE(eventually([] { return served() != 0; }));
  EXPECT_GT(flood.cancel(), kFlood / 2);
  expect_signs(client);
  EXPECT_LT(served(), kFlood / 2);
}

TEST_F(Queueing, ABulkClientDoesNotHoldUpALoneOne) {
  const RunningService service(NamedValues{{"threads", "1"}});
  std::deque<Runtime> bulk_clients;
  std::deque<Flood> floods;
  for (int i = 0; i < 50; ++i)
    floods.emplace_back(bulk_clients.emplace_back(forced_, nullptr), cases_[0], 20, Priority::bulk);
  ASSERT_TRUE(eventually([] { return RunningService::status()["queue_depth"] > 150; }));
  Runtime client(forced_, nullptr);
  const size_t before = served();
  expect_signs(client);
  EXPECT_LT(served() - before, 100U);
}

TEST(HandshakeLimit, AdmitsWhatTheMeasuredRateCanServeInTime) {
  HandshakeLimit limit(2s, 4);
  Clock::time_point now;
  size_t open = 0;
  const auto fill = [&] {
    while (limit.admit(400ms, now)) ++open;
    return open;
  };
  EXPECT_EQ(fill(), 6U) << "by the guess";
  for (const auto interval : {10ms, 1ms, 100ms}) {
    for (int i = 0; i < 5000; ++i, --open) {
      fill();
      limit.leave(true, now += interval);
    }
    EXPECT_NEAR(static_cast<double>(fill()), 2s / interval, 3);
  }
  for (; open != 0; --open) limit.leave(false, now);
  EXPECT_TRUE(limit.admit({}, now)) << "it recovers as soon as the others leave";
}

}  // namespace
}  // namespace hashgrove::test
