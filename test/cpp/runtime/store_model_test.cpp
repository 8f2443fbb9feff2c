// Random lives of one stateful key on three machines, whose operators follow the manual. No index
// may come twice, no key may be lost, and no index may be lost without a cause.

#include <filesystem>
#include <set>

#include "provider/store/folder_store.h"
#include "test/cpp/support/support.h"

namespace hashgrove::test {
namespace {

namespace fs = std::filesystem;

// It is no std::exception, so nothing tidies up after it.
struct Killed {};
// While a model runs, the syncs before the next kill, or -1 for no kill. None reaches the disk.
std::optional<int> syncs_to_live;

int sync_in_model(int (*real)(int), int file) {
  if (!syncs_to_live) return real(file);
  if (*syncs_to_live < 0) return 0;
  --*syncs_to_live;
  if (*syncs_to_live < 0) throw Killed();
  return 0;
}

class Life {
 public:
  Life(const fs::path& root, const KeyRecord& key, uint64_t seed) : key_(key), random_(seed) {
    for (size_t i = 0; i < std::size(machines_); ++i) {
      machines_[i].folder = root / std::to_string(i);
      fs::create_directories(machines_[i].folder);
    }
    machines_[0].store().add(key_, {.event = "new", .fresh = true});
    machines_[0].has_key = true;
  }

  void step() {
    Machine& machine = machines_[random_() % std::size(machines_)];
    const uint64_t choice = random_() % 16;
    if (choice < 3 && !exported_.empty()) return import(machine);
    if (!machine.has_key) return;
    if (choice < 9) {
      sign(machine);
    } else if (choice < 11) {
      give_away(machine);
    } else if (choice < 13) {
      back_up(machine);
    } else if (choice < 15) {
      restore(machine);
    } else {
      move_and_go_back(machine);
    }
    EXPECT_EQ(machine.store().load(id()).record.secret, key_.secret);
  }

  size_t signatures() const { return signed_.size(); }

 private:
  struct Backup {
    fs::path folder;
    std::optional<uint64_t> lowest_exported_since = {};
  };
  struct Machine {
    fs::path folder;
    bool has_key = false;
    std::optional<uint64_t> newest;
    uint64_t above_all = 0;
    std::vector<Backup> backups;

    FolderStore store(const char* name = "keys") const {
      return FolderStore(settings_with({{"keys", folder / name}}));
    }
  };

  const KeyId& id() const { return key_.reference.id(); }

  // Returns its error, "killed" or "no error".
  template <class Command>
  std::string run(const Command& command, bool may_kill = true) {
    syncs_to_live = may_kill && random_() % 4 == 0 ? static_cast<int>(random_() % 8) : -1;
    std::string outcome = "killed";
    try {
      outcome = error_of(command);
    } catch (const Killed&) {
      EXPECT_EQ(syncs_to_live, -1);
    }
    syncs_to_live = -1;
    return outcome;
  }

  static void copy_over(const fs::path& from, const fs::path& to, bool in_place) {
    fs::create_directories(to);
    fs::permissions(to, fs::perms::owner_all);
    for (const fs::directory_entry& file : fs::directory_iterator(from)) {
      if (!in_place) fs::remove(to / file.path().filename());
      fs::copy_file(file, to / file.path().filename(), fs::copy_options::overwrite_existing);
    }
  }

  void sign(Machine& machine, const char* name = "keys") {
    for (uint64_t count = 1 + random_() % 3; count != 0; --count) {
      const ListedKey before = machine.store(name).describe(id());
      const std::string outcome = run([&] {
        const uint64_t index = machine.store(name).take_indices(key_, {})[0];
        EXPECT_TRUE(signed_.insert(index).second) << "index " << index << " came twice";
        machine.newest = index;
        machine.above_all = std::max(machine.above_all, index + 1);
      });
      if (before.needs_adopting || before.ranges->left() == 0) return;
      EXPECT_TRUE(outcome == "no error" || outcome == "killed") << outcome;
      EXPECT_LE(before.ranges->left() - machine.store(name).describe(id()).ranges->left(), 1U);
    }
  }

  void give_away(Machine& machine) {
    std::array<uint8_t, 16> range_id{};
    std::ranges::copy(random_bytes(random_, range_id.size()), range_id.begin());
    const std::optional<uint64_t> take =
        random_() % 4 == 0 ? std::nullopt : std::optional(1 + random_() % 6);
    run([&] {
      const IndexRange range = machine.store().give_away(id(), take, range_id).value();
      exported_.push_back(range);
      for (Backup& backup : machine.backups)
        backup.lowest_exported_since =
            std::min(backup.lowest_exported_since.value_or(UINT64_MAX), range.first);
    });
  }

  // A file goes to one store, and again to that one if the first try was killed.
  void import(Machine& machine) {
    std::swap(exported_[random_() % exported_.size()], exported_.back());
    const IndexRange range = exported_.back();
    const auto command = [&] { machine.store().add(key_, {.event = "import", .range = range}); };
    std::string outcome = run(command);
    const bool was_killed = outcome == "killed";
    if (was_killed) outcome = run(command, false);
    if (outcome != "no error" && !was_killed) return;
    exported_.pop_back();
    machine.has_key = true;
    EXPECT_CONTAINS(run(command, false), "has had the indices");
  }

  void back_up(Machine& machine) {
    const fs::path folder = machine.folder / ("backup" + std::to_string(machine.backups.size()));
    copy_over(machine.folder / "keys", folder, false);
    machine.backups.push_back({folder});
  }

  void restore(Machine& machine) {
    if (machine.backups.empty()) return;
    const Backup& backup = machine.backups[random_() % machine.backups.size()];
    const uint64_t way = random_() % 4;
    if (way >= 2) fs::remove_all(machine.folder / "keys");
    if (way == 3) {
      for (const char* name : {"keys.witness", "moved.witness"})
        fs::remove_all(machine.folder / name);
    }
    copy_over(backup.folder, machine.folder / "keys", way == 1);
    sign(machine);
    if (!machine.store().describe(id()).needs_adopting) return;
    if (run([&] { machine.store().adopt(id(), {}); }, false) == "no error") {
      EXPECT_NE(way, 3U) << "it skipped from nothing";
      return;
    }
    Adoption adoption{.end = backup.lowest_exported_since, .force = true};
    if (machine.newest && random_() % 2 == 0) {
      adoption.after = machine.newest;
    } else {
      adoption.count = machine.above_all;
    }
    run([&] { machine.store().adopt(id(), adoption); });
  }

  void move_and_go_back(Machine& machine) {
    fs::remove_all(machine.folder / "moved");
    copy_over(machine.folder / "keys", machine.folder / "moved", false);
    run([&] { machine.store("moved").adopt(id(), {}); });
    sign(machine, "moved");
  }

  const KeyRecord& key_;
  std::mt19937_64 random_;
  Machine machines_[3];
  std::vector<IndexRange> exported_;
  std::set<uint64_t> signed_;
};

TEST(StoreModel, NoIndexComesTwiceAndNoKeyIsLost) {
  std::string root = testing::TempDir() + "hashgrove-model-XXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  const KeyKind kind = KeyKind::named("LMS_SHA256_M24_H5/LMOTS_SHA256_N24_W1");
  Runtime runtime(settings_with({}), nullptr);
  const Blob seed(kind.seed_bytes(), 1);
  const KeyRecord key = KeyRecord::of(
      {kind.algorithm, generate_tall_key(runtime, *kind.tall_set, seed).public_key}, seed);
  size_t signatures = 0;
  const uint64_t lives = quick() ? 50 : 2000;
  syncs_to_live = -1;
  for (uint64_t life = 0; life < lives && !HasFailure(); ++life) {
    SCOPED_TRACE(life);
    Life model(root, key, life);
    for (int step = 0; step < 30; ++step) model.step();
    signatures += model.signatures();
    fs::remove_all(root);
  }
  syncs_to_live.reset();
  EXPECT_GT(signatures, 5 * lives);
}

}  // namespace
}  // namespace hashgrove::test

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp,
// readability-identifier-naming): the linker's names
extern "C" {
int __real_fsync(int file);
int __real_fdatasync(int file);
int __wrap_fsync(int file) { return hashgrove::test::sync_in_model(__real_fsync, file); }
int __wrap_fdatasync(int file) { return hashgrove::test::sync_in_model(__real_fdatasync, file); }
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp,
// readability-identifier-naming)
