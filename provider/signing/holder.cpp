#include "provider/signing/holder.h"

#include <algorithm>
#include <ctime>

#include "provider/signing/remote_key.h"
#include "provider/signing/runtime.h"

namespace hashgrove {
namespace {

// Whether M' is one that FIPS 205's algorithm 22 or 23 makes for a key. If it were not, a client
// of a pure key could get pre-hash signatures, or ones under a hash of its choice.
class FormCheck {
 public:
  void add(Bytes bytes) {
    if (size_ < sizeof start_)
      std::copy_n(bytes.data(), std::min<size_t>(bytes.size(), sizeof start_ - size_),
                  start_ + size_);
    size_ += bytes.size();
  }

  void finish(Algorithm algorithm) const {
    if (fits(algorithm)) return;
    throw Error(Reason::invalid_parameter, "a held key of " + algorithm.name() + " signs only a " +
                                               (algorithm.prehash() ? "pre-hash" : "pure") +
                                               " encoding of a message");
  }

 private:
  bool fits(Algorithm algorithm) const {
    if (size_ < 2 || size_ < size_t{2} + start_[1]) return false;
    if (!algorithm.prehash()) return start_[0] == 0;
    const size_t hash_bytes = prehash_bytes(algorithm.params());
    if (size_ < hash_bytes || size_ > sizeof start_) return false;
    const Bytes given(start_, size_);
    FormCheck proper;
    Message::prehashed(algorithm, given.subspan(2, start_[1]), given.last(hash_bytes))
        .feed([&](Bytes bytes) { proper.add(bytes); });
    return std::ranges::equal(given, Bytes(proper.start_, proper.size_));
  }

  uint8_t start_[2 + kMaxContextBytes + 11 + 64];
  uint64_t size_ = 0;
};

// The same message, each reading of which throws at its end if it has the wrong form.
Message in_checked_form(const Message& message, const KeyRecord& key) {
  if (key.stateful()) return message;
  Message checked = Message::raw({});
  checked.read_from(message.may_change() ? Message::Source::changeable : Message::Source::stable,
                    [&](const Message::Sink& sink) {
                      FormCheck form;
                      message.feed([&](Bytes bytes) {
                        form.add(bytes);
                        sink(bytes);
                      });
                      form.finish(key.reference.algorithm());
                    });
  return checked;
}

[[noreturn]] void refuse_user(uid_t user, const KeyId& id) {
  throw Error(Reason::not_allowed, "the key " + short_id(id) + " does not allow user " +
                                       std::to_string(user) + "; see `hashgrove key allow`");
}

void check_room(const KeyReference& key, const HeldSigning& signing) {
  if (signing.signature.size() == key.signature_bytes()) return;
  throw Error(Reason::buffer_too_small,
              "the signature has " + std::to_string(key.signature_bytes()) + " bytes");
}

}  // namespace

Holder::Holder(Runtime& runtime)
    : runtime_(runtime), keys_(KeyStore(key_store_folder(runtime.settings().keys))) {}

HeldTicket Holder::prepare(Task& task, JobPreparer& preparer, const KeyReference& key,
                           const HeldSigning& signing) {
  if (const Settings& settings = runtime_.settings(); !settings.service.empty()) {
    check_room(key, signing);
    const bool deterministic = signing.entropy == nullptr;
    HeldTicket ticket;
    ticket.needs_task_ =
        !key.tall_set() &&
        prepare_remote(settings, key.id(), key.algorithm().params(), signing.message, deterministic,
                       task, signing.signature.data());
    if (!ticket.needs_task_)
      sign_remote(runtime_, key.id(), signing.message, deterministic, signing.signature,
                  signing.progress);
    return ticket;
  }
  return prepare_here(task, preparer, find_for(std::nullopt, key.id()), signing);
}

void Holder::sign(const KeyReference& key, const HeldSigning& signing) {
  Task task;
  JobPreparer preparer = runtime_.preparer();
  finish(task, prepare(task, preparer, key, signing), signing);
}

void Holder::preload(const KeyReference& key) noexcept {
  if (!runtime_.settings().service.empty() || key.tall_set() || geteuid() != 0) return;
  try {
    keys_.find(key.id());
  } catch (const std::exception&) {
    return;  // signing reports it
  }
}

KeyReference Holder::make(const NewKey& key) {
  const KeyKind& kind = key.kind;
  if (!key.seed.empty() && key.seed.size() != kind.seed_bytes()) {
    throw Error(Reason::invalid_parameter, "the seed must have " +
                                               std::to_string(kind.seed_bytes()) + " bytes, not " +
                                               std::to_string(key.seed.size()));
  }
  SecureBytes seed(key.seed.begin(), key.seed.end());
  seed.resize(kind.seed_bytes());
  if (key.seed.empty()) runtime_.primitives().random(seed);
  if (!kind.tall_set) {
    const Params& params = kind.algorithm.params();
    SecureBytes private_key = fips_private_key(params, seed);
    const KeyReference reference(kind.algorithm,
                                 Bytes(private_key).last(params.public_key_bytes()));
    return keep(reference, std::move(private_key), key.allowed, {});
  }
  keys_.store().check_writable();
  const MadeTallKey made = generate_tall_key(runtime_, *kind.tall_set, seed, key.progress);
  return keep({kind.algorithm, made.public_key}, std::move(seed), key.allowed, made.nodes);
}

KeyReference Holder::import(Algorithm algorithm, Bytes private_key,
                            const std::vector<uid_t>& allowed) {
  const Params& params = algorithm.params();
  if (private_key.size() != params.private_key_bytes())
    throw Error(Reason::invalid_key, "the private key has the wrong length");
  const KeyReference reference(algorithm, private_key.last(params.public_key_bytes()));
  SecureBytes made = fips_private_key(params, private_key);
  if (!std::ranges::equal(Bytes(made).last(params.n), private_key.last(params.n)))
    throw Error(Reason::key_mismatch);
  return keep(reference, std::move(made), allowed, {});
}

// Whoever can read the store needs no allowing.
HeldKeyPointer Holder::find_for(std::optional<uid_t> client, const KeyId& id) {
  HeldKeyPointer key = keys_.find(id);
  if (client ? !key->allows(*client) : key->record().denied.contains(geteuid()))
    refuse_user(client.value_or(geteuid()), id);
  return key;
}

void HeldTicket::task_ended(const Task& task) const {
  if (key_ && task.status == Status::ok)
    holder_->find_for(client_, key_->reference().id())->count_signature();
}

HeldTicket Holder::prepare_here(Task& task, JobPreparer& preparer, HeldKeyPointer key,
                                const HeldSigning& signing) {
  const KeyRecord& record = key->record();
  check_room(record.reference, signing);
  const Message message = in_checked_form(signing.message, record);
  HeldTicket ticket;
  if (record.reference.tall_set()) {
    sign_with_tall_key(record, message, signing);
    find_for(signing.client, record.reference.id());
    return ticket;
  }
  preparer.sign(task, record.reference.algorithm().params(), record.secret.data(), signing.entropy,
                message, signing.signature.data());
  ticket.holder_ = this;
  ticket.client_ = signing.client;
  ticket.key_ = std::move(key);
  ticket.needs_task_ = true;
  return ticket;
}

void Holder::sign_here(HeldKeyPointer key, const HeldSigning& signing) {
  Task task;
  JobPreparer preparer = runtime_.preparer();
  finish(task, prepare_here(task, preparer, std::move(key), signing), signing);
}

void Holder::finish(Task& task, const HeldTicket& ticket, const HeldSigning& signing) {
  if (!ticket.needs_task()) return;
  runtime_.engine().run(task);
  ticket.task_ended(task);
  if (task.status != Status::ok) wipe(signing.signature.data(), signing.signature.size());
  throw_if_failed(task);
}

// The index is on disk before the work starts, and is spent even if the work fails.
void Holder::sign_with_tall_key(const KeyRecord& key, const Message& message,
                                const HeldSigning& signing) {
  check_tall_signing(runtime_.settings());
  const KeyStore& store = keys_.store();
  const KeyReference& reference = key.reference;
  const Descriptor file = store.open_nodes(reference.id());
  const auto read = [&](uint64_t offset, std::span<uint8_t> out) {
    return pread(file.get(), out.data(), out.size(), static_cast<off_t>(offset)) == std::ssize(out);
  };
  const auto replace = [&](Bytes nodes) {
    try {
      store.replace_nodes(reference.id(), nodes);
    } catch (const Error&) {
      return;  // the next signature builds them again
    }
  };
  const uint64_t count = store.take_index(key);
  sign_tall(runtime_, {*reference.tall_set(), key.secret, reference.public_key()}, {read, replace},
            message, {key.stateful() ? count : 0, signing.entropy, signing.progress},
            signing.signature);
}

SecureBytes Holder::fips_private_key(const Params& params, Bytes seed) {
  Task task;
  JobPreparer::keygen(task, params, seed.data());
  runtime_.engine().run(task);
  throw_if_failed(task);
  SecureBytes key(params.private_key_bytes());
  std::copy_n(task.input.pk_root, params.n,
              std::copy_n(seed.data(), params.seed_bytes(), key.data()));
  return key;
}

KeyReference Holder::keep(const KeyReference& reference, SecureBytes secret,
                          const std::vector<uid_t>& allowed, Bytes nodes) {
  keys_.store().add({reference, std::move(secret), static_cast<uint64_t>(std::time(nullptr)),
                     std::set<uid_t>(allowed.begin(), allowed.end())},
                    nodes);
  return reference;
}

}  // namespace hashgrove
