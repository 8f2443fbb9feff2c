// Callers that wait for one key's indices together.

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>
#include <future>

#include "provider/store/folder_store.h"
#include "test/cpp/support/support.h"

namespace hashgrove::test {
namespace {

class IndexQueues : public testing::Test {
 protected:
  IndexQueues() {
    EXPECT_NE(mkdtemp(folder_.data()), nullptr);
    store_.emplace(settings_with({{"keys", folder_}}));
    store_->add(key_, {"new"});
    lock_ = Descriptor(open(folder_.c_str(), O_RDONLY | O_CLOEXEC));
    EXPECT_EQ(flock(lock_.get(), LOCK_EX), 0);
  }
  ~IndexQueues() override {
    for (const char* suffix : {"", ".witness"}) std::filesystem::remove_all(folder_ + suffix);
  }

  struct Caller {
    std::atomic<int> questions{0};
    std::atomic<bool> stays{true};
    std::future<std::vector<uint64_t>> indices;
  };

  // Returns once it waits, behind the lock or behind the caller who does.
  Caller& call(Demand demand) {
    Caller& caller = callers_.emplace_back();
    caller.indices = std::async(std::launch::async, [this, &caller, demand] {
      return queue_.take(*store_, key_, demand, [&caller] {
        ++caller.questions;
        return caller.stays.load();
      });
    });
    EXPECT_TRUE(eventually([&] { return caller.questions != 0; }));
    return caller;
  }

  void leave(uint64_t left) {
    flock(lock_.get(), LOCK_UN);
    store_->adopt(key_.reference.id(), {.skip = (1 << 24) - left, .force = true});
    EXPECT_EQ(flock(lock_.get(), LOCK_EX), 0);
  }
  uint64_t used() const { return store_->describe(key_.reference.id()).signatures.value(); }

  std::string folder_ = testing::TempDir() + "hashgrove-queue-XXXXXX";
  const KeyRecord key_ = KeyRecord::of({Algorithm::of(kDraftSets[0]), Blob(32, 1)}, Blob(48, 2));
  std::optional<FolderStore> store_;
  IndexQueue queue_;
  std::list<Caller> callers_;
  Descriptor lock_;
};

TEST_F(IndexQueues, ServeThemInTheOrderOfTheirComing) {
  for (const uint64_t count : {1, 3, 1, 2}) call({1, count});
  lock_ = Descriptor();
  std::vector<std::vector<uint64_t>> all;
  for (Caller& caller : callers_) all.push_back(caller.indices.get());
  EXPECT_EQ(all, (decltype(all){{0}, {1, 2, 3}, {4}, {5, 6}}));
}

TEST_F(IndexQueues, SpendNothingOnThoseWhoLeave) {
  Caller& first = call({});
  Caller& second = call({4, 4});
  Caller& third = call({2, 2});
  for (Caller* leaving : {&first, &second}) {
    leaving->stays = false;
    EXPECT_EQ(error_of([&] { leaving->indices.get(); }), "cancelled");
  }
  lock_ = Descriptor();
  EXPECT_EQ(third.indices.get(), (std::vector<uint64_t>{0, 1}));
  EXPECT_EQ(used(), 2U);
}

TEST_F(IndexQueues, GiveTheLastIndicesToThoseWhoCanUseThem) {
  leave(4);
  Caller& first = call({});
  Caller& all_or_none = call({5, 5});
  Caller& any = call({1, 2});
  lock_ = Descriptor();
  EXPECT_EQ(first.indices.get().size(), 1U);
  EXPECT_CONTAINS(error_of([&] { all_or_none.indices.get(); }), "and 5 are needed");
  EXPECT_EQ(any.indices.get().size(), 2U);
  EXPECT_EQ(queue_.take(*store_, key_, {1, 9}, {}), std::vector<uint64_t>{(1 << 24) - 1});
}

}  // namespace
}  // namespace hashgrove::test
