// The part of Keyring that brings keys into being, into the store and out of it.

#include <algorithm>

#include "cpu/tall/tree_setup.h"
#include "provider/signing/runtime.h"
#include "provider/signing/served_keys.h"

namespace hashgrove {
namespace {

void check_served(const std::string& problem) {
  if (!problem.empty()) throw Error(Reason::invalid_setting, problem);
}

Key keep(const KeyStore& store, const KeyReference& reference, Bytes secret, const Custody& custody,
         Arrival arrival) {
  Key key = Key::of_reference(reference);
  KeyRecord record = KeyRecord::of(reference, secret);
  record.label = custody.label;
  arrival.allowed = custody.allowed;
  arrival.allowed_for_tls = custody.allowed_for_tls;
  store.while_wanted(custody.wanted)->add(std::move(record), arrival);
  return key;
}

// It may outlive the runtime that made it, since the C API saves a key without an engine.
class NewTallSecret final : public NewSecret {
 public:
  NewTallSecret(KeyStorePointer store, KeyRecord record, bool fresh, std::vector<uint8_t> nodes,
                std::string not_served)
      : store_(std::move(store)),
        record_(std::move(record)),
        fresh_(fresh),
        nodes_(std::move(nodes)),
        not_served_(std::move(not_served)) {}

  Home settle(Home wanted) override {
    const std::lock_guard lock(mutex_);
    if (home_ != Home::undecided) return home_;
    if (wanted == Home::store) check_served(not_served_);
    if (wanted == Home::store || !counted_) {
      KeyRecord record = record_;
      if (wanted != Home::store) record.secret.clear();
      store_->add(std::move(record),
                  {.event = "new", .fresh = fresh_ && !counted_, .nodes = nodes_});
      counted_ = true;
      nodes_ = std::vector<uint8_t>();
    }
    return home_ = wanted;
  }

  Home home() const override { return home_; }

 private:
  const KeyStorePointer store_;
  const KeyRecord record_;
  const bool fresh_;
  std::vector<uint8_t> nodes_;
  const std::string not_served_;
  std::mutex mutex_;
  std::atomic<Home> home_{Home::undecided};
  bool counted_ = false;
};

}  // namespace

Key Keyring::make(const NewKey& key) {
  const KeyKind& kind = key.kind;
  const KeyStore& store = keys_.store();
  const bool fresh = key.seed.empty();
  if (!fresh && key.seed.size() != kind.seed_bytes()) {
    throw Error(Reason::invalid_parameter, "the seed must have " +
                                               std::to_string(kind.seed_bytes()) + " bytes, not " +
                                               std::to_string(key.seed.size()));
  }
  SecureBytes seed(key.seed.begin(), key.seed.end());
  seed.resize(kind.seed_bytes());
  if (fresh) runtime_.primitives().random(seed);
  if (!kind.tall_set && !key.held) return from_seed(kind.algorithm, seed, key.run);

  std::string not_served = why_not_served(runtime_.settings(), store);
  if (key.held) check_served(not_served);
  store.check_writable();
  if (!kind.tall_set) {
    const Key made = from_seed(kind.algorithm, seed, key.run);
    return keep(store, {kind.algorithm, made.public_key()}, made.private_key(), key.custody,
                {"new"});
  }
  MadeTallKey made = generate_tall_key(runtime_, *kind.tall_set, seed, key.progress);
  const KeyReference reference(kind.algorithm, made.public_key);
  if (key.held)
    return keep(store, reference, seed, key.custody,
                {.event = "new", .fresh = fresh, .nodes = made.nodes});
  KeyRecord record = KeyRecord::of(reference, seed);
  record.label = key.custody.label;
  auto unsettled = std::make_shared<NewTallSecret>(store.while_wanted({}), std::move(record), fresh,
                                                   std::move(made.nodes), std::move(not_served));
  return Key::of_tall_secret({reference, std::move(seed)}, std::move(unsettled));
}

Key Keyring::import(const Key& key, const Custody& custody, const TallProgress& progress) {
  const KeyStore& store = keys_.store();
  store.check_writable();
  if (const TallSecret* secret = key.tall_secret()) {
    const std::vector<uint8_t> nodes = rebuild_nodes(*secret, progress);
    return keep(store, secret->reference, secret->seed, custody,
                {.event = "import", .range = secret->range, .nodes = nodes});
  }
  const Bytes secret = key.private_key();
  check_pair(key);
  return keep(store, {key.algorithm(), key.public_key()}, secret, custody, {"import"});
}

Key Keyring::import(const ForeignKey& key, const Custody& custody, const TallProgress& progress) {
  const auto check_gives = [&](Bytes root) {
    if (key.public_key != tall::encode_public_key(key.set, key.seed, root))
      throw Error(Reason::key_mismatch, "the key is damaged, or the public key is another's");
  };
  const KeyStore& store = keys_.store();
  store.check_writable();
  if (!key.set.can_sign())
    throw Error(Reason::invalid_key,
                key.set.name() + " is not in SP 800-208, and is only for verifying");
  // The tree may take hours, and all but its root can be compared now.
  const bool is_known = !key.public_key.empty();
  if (is_known) {
    check_gives(key.public_key.size() == key.set.public_key_bytes()
                    ? tall::root_of(key.set, key.public_key)
                    : Bytes());
  }
  const MadeTallKey made = generate_tall_key(runtime_, key.set, key.seed, progress);
  if (is_known) check_gives(tall::root_of(key.set, made.public_key));
  return keep(store, {Algorithm::of(key.set), made.public_key}, key.seed, custody,
              {.event = "import", .range = key.range, .nodes = made.nodes});
}

// An exported file's indices are not the whole key's, so that one must be imported.
void Keyring::count_for(const Key& key) {
  const TallSecret* secret = key.tall_secret();
  if (secret == nullptr || secret->range) return;
  const std::vector<KeyId> ids = keys_.store().ids();
  if (std::ranges::binary_search(ids, secret->reference.id())) return;
  KeyRecord record = KeyRecord::of(secret->reference, secret->seed);
  record.secret.clear();
  keys_.store().add(std::move(record), {"import"});
}

Key Keyring::export_key(const KeyId& id, std::optional<uint64_t> take) {
  const KeyRecord record = keys_.store().load(id).record;
  if (!record.has_secret()) {
    throw Error(Reason::not_a_private_key,
                "the store only counts for the key " + short_id(id) + "; import its file first");
  }
  std::array<uint8_t, 16> range_id{};
  runtime_.primitives().random(range_id);
  const std::optional<IndexRange> range = keys_.store().give_away(id, take, range_id);
  return range ? Key::of_tall_secret({record.reference, record.secret, range})
               : Key::of_private(record.reference.algorithm(), record.secret);
}

void Keyring::check_pair(const Key& key, const TaskRunner& run) {
  if (const KeyReference* reference = key.reference()) {
    if (!is_remote()) keys_.find(reference->id());
  } else if (const TallSecret* secret = key.tall_secret()) {
    if (key.new_secret() == nullptr) rebuild_nodes(*secret, {});
  } else if (!std::ranges::equal(from_seed(key.algorithm(), key.private_key(), run).public_key(),
                                 key.public_key())) {
    throw Error(Reason::key_mismatch);
  }
}

std::vector<uint8_t> Keyring::rebuild_nodes(const TallSecret& secret,
                                            const TallProgress& progress) {
  MadeTallKey made =
      generate_tall_key(runtime_, *secret.reference.tall_set(), secret.seed, progress);
  if (!std::ranges::equal(made.public_key, secret.reference.public_key()))
    throw Error(Reason::key_mismatch);
  return std::move(made.nodes);
}

// From the first 3n bytes.
Key Keyring::from_seed(Algorithm algorithm, Bytes seed, const TaskRunner& run) {
  const Params& params = algorithm.params();
  Task task;
  JobPreparer::keygen(task, params, seed.data());
  run ? run(task) : runtime_.engine().run(task);
  throw_if_failed(task);
  Wiped<std::array<uint8_t, 4 * kMaxN>> key{};
  std::copy_n(task.input.pk_root, params.n,
              std::copy_n(seed.data(), params.seed_bytes(), key.data()));
  return Key::of_private(algorithm, Bytes(key).first(params.private_key_bytes()));
}

}  // namespace hashgrove
