// The service and its client, in one process. test_service.py covers the real command.

#include <future>

#include "test/cpp/support/service_fixture.h"

namespace hashgrove::test {
namespace {

class Service : public testing::Test {
 protected:
  Runtime cpu_{settings_with({}), nullptr};
  std::vector<Case> cases_ = random_cases(cpu_, set("SHA2-128f"), 30, 3, 1);
  std::vector<Case> expected_ = run_all(cpu_, cases_, Operation::sign);
};

TEST_F(Service, KeepsTheBackEndContract) {
  const RunningService service;
  Runtime client(RunningService::client_settings({{"backend", "service"}}), nullptr);
  expect_same(run_all(client, cases_, Operation::keygen), cases_);
  expect_same(run_all(client, cases_, Operation::sign), expected_);
  expect_same(run_all(client, expected_, Operation::verify), expected_);
  expected_[0].body[5] ^= 1;
  EXPECT_EQ(run_all(client, expected_, Operation::verify)[0].task.status, Status::bad_signature);
  cases_[0].task.input.sk_seed[0] ^= 1;
  EXPECT_EQ(run_all(client, {cases_[0]}, Operation::sign)[0].task.status, Status::key_mismatch);
  EXPECT_EQ(counter(client, "service-sign"), 30U);
  EXPECT_EQ(RunningService::status()["signatures"], 30);
  EXPECT_GT(RunningService::status()["cache_hits"], 0);
}

TEST_F(Service, ClientsFallBackAndReturnAndSaySo) {
  Runtime client(RunningService::client_settings(), nullptr);
  expect_same(run_all(client, cases_, Operation::sign), expected_);
  EXPECT_EQ(counter(client, "cpu-sign"), 30U);
  EXPECT_EQ(counter(client, "fallbacks"), 30U);
  const RunningService service;
  EXPECT_TRUE(eventually([&] {
    expect_same(run_all(client, {cases_[0]}, Operation::sign), {expected_[0]});
    return counter(client, "service-sign") != 0;
  }));
  EXPECT_GE(RunningService::status()["client_fallbacks"], 30);
}

TEST_F(Service, AForcedServiceThatIsAbsentIsAnError) {
  Runtime client(RunningService::client_settings({{"backend", "service"}}), nullptr);
  EXPECT_CONTAINS(error_of([&] { generate(client, set("SHA2-128f"), Blob(48)); }), "not listening");
  const RunningService service;
  expect_same(run_all(client, cases_, Operation::sign), expected_);
}

TEST_F(Service, StoppingInMidBatchLosesNoJob) {
  auto service = std::make_unique<RunningService>(NamedValues{{"threads", "1"}});
  Runtime client(RunningService::client_settings(), nullptr);
  const std::jthread stopper([&] {
    eventually([&] { return counter(client, "service-sign") != 0; });
    service.reset();
  });
  for (int round = 0; round < 3; ++round)
    expect_same(run_all(client, cases_, Operation::sign), expected_);
}

TEST_F(Service, BlockingCallersShareAConnectionThroughARestart) {
  auto service = std::make_unique<RunningService>();
  Runtime client(RunningService::client_settings(), nullptr);
  const std::vector callers(3, &client);
  expect_same(sign_each(std::span(callers).first(1), cases_), expected_);
  std::jthread restarter([&, before = counter(client, "service-sign")] {
    eventually([&] { return counter(client, "service-sign") > before + 5; });
    service.reset();
    service = std::make_unique<RunningService>();
  });
  expect_same(sign_each(callers, cases_), expected_);
  restarter.join();
  EXPECT_TRUE(eventually([&] {
    expect_same(sign_each(callers, {cases_[0]}), {expected_[0]});
    return RunningService::status()["signatures"] != 0;
  }));
}

TEST_F(Service, ALoneCallerReadsItsOwnAnswerAndLeavesTheNextToTheReadingThread) {
  const RunningService service;
  const Settings settings = RunningService::client_settings();
  ServiceClient client(settings);
  const auto finishing_thread = [&](bool blocking) {
    std::promise<std::thread::id> finisher;
    std::future<std::thread::id> finished = finisher.get_future();
    Task job = cases_[0].task;
    job.operation = Operation::keygen;
    job.owner = &finisher;
    job.may_run_here = blocking;
    job.on_done = [](Job& done) noexcept {
      std::promise(std::move(*static_cast<decltype(finisher)*>(done.owner)))
          .set_value(std::this_thread::get_id());
    };
    Job* const one[] = {&job};
    client.submit(one);
    const std::thread::id thread = finished.get();
    EXPECT_EQ(job.status, Status::ok);
    return thread;
  };
  EXPECT_TRUE(eventually([&] { return finishing_thread(true) == std::this_thread::get_id(); }));
  EXPECT_NE(finishing_thread(false), std::this_thread::get_id());
}

TEST_F(Service, ALargeLoadSpreadsOverSeveralConnections) {
  const RunningService service;
  Runtime client(RunningService::client_settings({{"backend", "service"}}), nullptr);
  const Case keys[] = {cases_[0], random_cases(cpu_, set("SHAKE-128f"), 1, 1, 2)[0]};
  const size_t count = quick() ? 400 : 3000;
  std::vector<Case> mixed;
  mixed.reserve(count);
  for (size_t i = 0; i < count; ++i) mixed.push_back(keys[i / 200 % 2]);
  expect_same(run_all(client, mixed, Operation::keygen), mixed);
  EXPECT_GT(RunningService::status()["clients"], 2);
}

TEST(StreamBuffer, KeepsOrderThroughGrowthAndCompaction) {
  std::mt19937_64 random(1);
  protocol::StreamBuffer buffer(protocol::StreamBuffer::Content::requests);
  Blob model;
  for (int step = 0; step < 2000; ++step) {
    const Blob more = random_bytes(random, random() % 300);
    buffer.append(more);
    model.insert(model.end(), more.begin(), more.end());
    const size_t taken = random() % (model.size() + 1);
    buffer.consume(taken);
    model.erase(model.begin(), model.begin() + static_cast<ptrdiff_t>(taken));
    ASSERT_TRUE(std::ranges::equal(buffer.bytes(), model));
  }
}

}  // namespace
}  // namespace hashgrove::test
