#include "provider/store/records.h"

#include <algorithm>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

constexpr std::string_view kKeyTag = "hgkey 1\n";
constexpr std::string_view kCountTag = "hgcnt 1\n";

[[noreturn]] void damaged(const std::string& detail) {
  throw Error(Reason::bad_key_store, "is damaged: " + detail);
}

// A record is a tag, its fields, and SHA-256 of both.
class Writer {
 public:
  explicit Writer(std::string_view tag) { bytes(bytes_of(tag)); }

  void bytes(Bytes field) { out_.insert(out_.end(), field.begin(), field.end()); }
  void number(uint64_t value, size_t size) {
    while (size-- != 0) out_.push_back(static_cast<uint8_t>(value >> (8 * size)));
  }
  void counted(Bytes field) {
    number(field.size(), 1);
    bytes(field);
  }
  void users(const std::set<uid_t>& users) {
    number(users.size(), 2);
    for (const uid_t user : users) number(user, 4);
  }
  SecureBytes finish() {
    bytes(sha256({out_}));
    return std::move(out_);
  }

 private:
  SecureBytes out_;
};

class Reader {
 public:
  Reader(std::string_view tag, Bytes contents) : rest_(contents) {
    if (contents.size() < sizeof(Sha256)) damaged("it is cut short");
    rest_ = contents.first(contents.size() - sizeof(Sha256));
    if (!std::ranges::equal(sha256({rest_}), contents.last(sizeof(Sha256))))
      damaged("its checksum is wrong");
    if (!std::ranges::equal(bytes(tag.size()), bytes_of(tag)))
      throw Error(Reason::bad_key_store, "is of another kind, or of a later version");
  }

  Bytes bytes(size_t size) {
    if (size > rest_.size()) damaged("it is cut short");
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }
  uint64_t number(size_t size) {
    uint64_t value = 0;
    for (const uint8_t byte : bytes(size)) value = value << 8 | byte;
    return value;
  }
  Bytes counted() { return bytes(number(1)); }
  std::set<uid_t> users() {
    std::set<uid_t> users;
    for (uint64_t left = number(2); left != 0; --left) users.insert(static_cast<uid_t>(number(4)));
    return users;
  }
  void finish() const {
    if (!rest_.empty()) damaged("unexpected data follows its fields");
  }

 private:
  Bytes rest_;
};

KeyReference read_reference(Reader& reader) {
  const Bytes name = reader.counted();
  const std::optional<Algorithm> algorithm = find_algorithm(std::string(name.begin(), name.end()));
  if (!algorithm) throw Error(Reason::bad_key_store, "has an algorithm of a later release");
  const Bytes public_key = reader.counted();
  try {
    return {*algorithm, public_key};
  } catch (const Error& error) {
    damaged(error.what());
  }
}

}  // namespace

void check_store_format(Bytes contents) {
  const std::string text(contents.begin(), contents.end());
  if (text == kStoreFormat) return;
  const std::string_view start = kStoreFormat.substr(0, kStoreFormat.size() - 2);
  const size_t end = text.find_first_not_of("0123456789", start.size());
  const std::string version =
      text.starts_with(start) ? text.substr(start.size(), end - start.size()) : "";
  if (version.empty() || version.size() > 9 || std::stoi(version) <= 1)
    damaged("it does not name the store's version");
  throw Error(Reason::bad_key_store,
              "names version " + version + ", of a later release; this release reads version 1");
}

std::optional<uint64_t> KeyRecord::signatures_left(uint64_t made) const {
  if (!reference.tall_set()) return std::nullopt;
  return std::max(reference.tall_set()->max_signatures(), made) - made;
}

// A one-time key comes from the seeds and its index alone, whatever the height, the Winternitz
// parameter and XMSS's SK_PRF.
KeyId KeyRecord::count_id() const {
  const std::optional<TallSet>& set = reference.tall_set();
  if (!set) return reference.id();
  if (!set->stateful()) return sha256({bytes_of("hashgrove count"), reference.id()});
  const Bytes seed = secret;
  const bool is_lms = set->scheme == Scheme::hss;
  return sha256({bytes_of(is_lms ? "hashgrove count LMS " : "hashgrove count XMSS "),
                 bytes_of(set->family == Family::sha2 ? "SHA2" : "SHAKE"), seed.first(set->n),
                 seed.last(is_lms ? kLmsIdentifierBytes : set->n)});
}

SecureBytes KeyRecord::encode() const {
  if (allowed.size() > kMaxUsersOfKey)
    throw Error(Reason::invalid_parameter, "a key allows at most 1,024 users");
  Writer writer(kKeyTag);
  writer.counted(bytes_of(reference.algorithm().name()));
  writer.counted(reference.public_key());
  writer.counted(secret);
  writer.number(created, 8);
  writer.users(allowed);
  writer.users(denied);
  return writer.finish();
}

KeyRecord KeyRecord::decode(Bytes contents) {
  Reader reader(kKeyTag, contents);
  KeyRecord record{read_reference(reader)};
  const std::optional<TallSet>& set = record.reference.tall_set();
  const Bytes public_key = record.reference.public_key();
  const Bytes secret = reader.counted();
  if (secret.size() != (set ? set->seed_bytes() : 2 * public_key.size()) ||
      (!set && !std::ranges::equal(secret.last(public_key.size()), public_key))) {
    damaged("its secret is not its public key's");
  }
  record.secret.assign(secret.begin(), secret.end());
  record.created = reader.number(8);
  record.allowed = reader.users();
  record.denied = reader.users();
  if (record.allowed.size() > kMaxUsersOfKey) damaged("it has too many users");
  reader.finish();
  return record;
}

SecureBytes CountRecord::encode() const {
  Writer writer(kCountTag);
  writer.bytes(id);
  writer.number(signatures, 8);
  writer.bytes(home);
  return writer.finish();
}

CountRecord CountRecord::decode(Bytes contents) {
  Reader reader(kCountTag, contents);
  CountRecord record;
  std::ranges::copy(reader.bytes(record.id.size()), record.id.begin());
  record.signatures = reader.number(8);
  std::ranges::copy(reader.bytes(record.home.size()), record.home.begin());
  reader.finish();
  return record;
}

}  // namespace hashgrove
