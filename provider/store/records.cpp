#include "provider/store/records.h"

#include <algorithm>
#include <ctime>

#include "provider/keys/fields.h"

namespace hashgrove {
namespace {

constexpr std::string_view kKeyTags[] = {"hgkey 1\n", "hgkey 2\n"};
constexpr std::string_view kCountTags[] = {"hgcnt 1\n", "hgcnt 2\n"};
constexpr uint64_t kMostIndices = uint64_t{1} << 32;

// A record is a tag, its fields, and SHA-256 of both.
struct RecordWriter : FieldWriter {
  explicit RecordWriter(std::string_view tag) { bytes(bytes_of(tag)); }

  void users(const std::set<std::string>& users) {
    number(users.size(), 2);
    for (const std::string& user : users) counted(bytes_of(user));
  }
  SecureBytes finish() {
    bytes(sha256({out}));
    return std::move(out);
  }
};

struct RecordReader : FieldReader {
  size_t version = 0;

  RecordReader(std::span<const std::string_view> tags, Bytes contents)
      : FieldReader{contents, Reason::bad_key_store, ""} {
    if (contents.size() < sizeof(Sha256)) damaged("it is cut short");
    rest = contents.first(contents.size() - sizeof(Sha256));
    if (!std::ranges::equal(sha256({rest}), contents.last(sizeof(Sha256))))
      damaged("its checksum is wrong");
    version = 1 + (std::ranges::find(tags, text(tags[0].size())) - tags.begin());
    if (version > tags.size())
      throw Error(Reason::bad_key_store, "is of another kind, or of a later version");
  }

  std::set<std::string> users() {
    std::set<std::string> users;
    for (uint64_t left = number(2); left != 0; --left)
      users.insert(version == 1 ? std::to_string(number(4)) : text(number(1)));
    if (users.size() > kMaxUsersOfKey) damaged("it has too many users");
    return users;
  }

  KeyReference reference() {
    const std::optional<Algorithm> algorithm = find_algorithm(text(number(1)));
    if (!algorithm) throw Error(Reason::bad_key_store, "has an algorithm of a later release");
    const Bytes public_key = counted();
    try {
      return {*algorithm, public_key};
    } catch (const Error& error) {
      damaged(error.what());
    }
  }
};

// A one-time key comes from the seeds and its index alone, whatever the height, the Winternitz
// parameter and XMSS's SK_PRF.
KeyId count_id_of(const KeyReference& reference, Bytes seed) {
  const std::optional<TallSet>& set = reference.tall_set();
  if (!set) return reference.id();
  if (!set->stateful()) return sha256({bytes_of("hashgrove count"), reference.id()});
  const bool is_lms = set->scheme == Scheme::hss;
  return sha256({bytes_of(is_lms ? "hashgrove count LMS " : "hashgrove count XMSS "),
                 bytes_of(set->family == Family::sha2 ? "SHA2" : "SHAKE"), seed.first(set->n),
                 seed.last(is_lms ? kLmsIdentifierBytes : set->n)});
}

bool secret_fits(const KeyReference& reference, Bytes secret) {
  const Bytes public_key = reference.public_key();
  if (reference.tall_set()) return secret.size() == reference.tall_set()->seed_bytes();
  return secret.size() == 2 * public_key.size() &&
         std::ranges::equal(secret.last(public_key.size()), public_key);
}

}  // namespace

bool check_store_format(Bytes contents) {
  const std::string text(contents.begin(), contents.end());
  if (text == kStoreFormat || text == "hashgrove key store 1\n") return text == kStoreFormat;
  const std::string_view start = kStoreFormat.substr(0, kStoreFormat.size() - 2);
  const size_t end = text.find_first_not_of("0123456789", start.size());
  const std::string version =
      text.starts_with(start) ? text.substr(start.size(), end - start.size()) : "";
  if (version.empty() || version.size() > 9 || std::stoi(version) <= 2)
    throw Error(Reason::bad_key_store, "is damaged: it does not name the store's version");
  throw Error(Reason::bad_key_store,
              "names version " + version + ", of a later release; this release reads 1 and 2");
}

KeyRecord KeyRecord::of(const KeyReference& reference, Bytes secret) {
  return {.reference = reference,
          .count_id = count_id_of(reference, secret),
          .secret = SecureBytes(secret.begin(), secret.end()),
          .created = static_cast<uint64_t>(std::time(nullptr))};
}

bool KeyRecord::allows(const User& user, uid_t owner) const {
  const auto is_in = [&](const std::set<std::string>& users) {
    return !users.empty() && (users.contains(user.name) || users.contains(user.number()));
  };
  return !is_in(denied) && (user.id == 0U || user.id == owner || is_in(allowed));
}

void KeyRecord::allow(const User& user, bool only_tls) {
  if (only_tls && (reference.algorithm().prehash() || reference.tall_set()))
    throw Error(Reason::invalid_parameter,
                reference.set_name() + " is not for TLS, so --allow-tls gives nothing");
  tls_only.erase(user.name);
  tls_only.erase(user.number());
  if (only_tls) tls_only.insert(user.name);
  denied.erase(user.name);
  denied.erase(user.number());
  allowed.erase(user.number());
  allowed.insert(user.name);
}

void KeyRecord::deny(const User& user, uid_t owner) {
  tls_only.erase(user.name);
  tls_only.erase(user.number());
  allowed.erase(user.name);
  allowed.erase(user.number());
  if (allows(user, owner)) denied.insert(user.name);
}

SecureBytes KeyRecord::encode() const {
  if (allowed.size() > kMaxUsersOfKey)
    throw Error(Reason::invalid_parameter, "a key allows at most 1,024 users");
  if (label.size() > kMaxLabelBytes)
    throw Error(Reason::invalid_parameter, "a label has at most 64 bytes");
  RecordWriter writer(kKeyTags[1]);
  writer.counted(bytes_of(reference.algorithm().name()));
  writer.counted(reference.public_key());
  writer.counted(sealed.empty() ? secret : Bytes());
  writer.number(created, 8);
  writer.users(allowed);
  writer.users(denied);
  writer.counted(sealed);
  writer.bytes(count_id);
  writer.number(revision, 8);
  writer.counted(bytes_of(label));
  writer.users(tls_only);
  return writer.finish();
}

KeyRecord KeyRecord::decode(Bytes contents) {
  RecordReader reader(kKeyTags, contents);
  KeyRecord record{reader.reference(), {}};
  const Bytes secret = reader.counted();
  if ((reader.version == 1 || !secret.empty()) && !secret_fits(record.reference, secret))
    reader.damaged("its secret is not its public key's");
  record.secret.assign(secret.begin(), secret.end());
  record.created = reader.number(8);
  record.allowed = reader.users();
  record.denied = reader.users();
  if (reader.version == 1) {
    record.count_id = count_id_of(record.reference, secret);
  } else {
    const Bytes sealed = reader.counted();
    record.sealed.assign(sealed.begin(), sealed.end());
    reader.fill(record.count_id);
    record.revision = reader.number(8);
    record.label = reader.text(reader.number(1));
    if (record.label.size() > kMaxLabelBytes) reader.damaged("its label is too long");
    record.tls_only = reader.users();
  }
  reader.finish();
  return record;
}

SecureBytes CountRecord::encode() const {
  RecordWriter writer(kCountTags[0]);
  writer.bytes(id);
  writer.number(signatures, 8);
  writer.bytes(home);
  return writer.finish();
}

CountRecord CountRecord::decode(Bytes contents) {
  RecordReader reader(std::span(kCountTags, 1), contents);
  CountRecord record;
  reader.fill(record.id);
  record.signatures = reader.number(8);
  reader.fill(record.home);
  reader.finish();
  return record;
}

SecureBytes TallCountRecord::encode() const {
  RecordWriter writer(kCountTags[1]);
  writer.bytes(id);
  writer.bytes(home);
  writer.number(witness.size(), 2);
  writer.bytes(bytes_of(witness));
  writer.number(ranges.size(), 2);
  for (const IndexRange& range : ranges) {
    writer.bytes(range.id);
    for (const uint64_t index : {range.first, range.next, range.end}) writer.number(index, 8);
  }
  return writer.finish();
}

TallCountRecord TallCountRecord::decode(Bytes contents, const TallSet& set) {
  RecordReader reader(kCountTags, contents);
  if (reader.version == 1) {
    const CountRecord old = CountRecord::decode(contents);
    TallCountRecord record{old.id, Ranges::whole(set), old.home};
    record.ranges[0].next = std::min(old.signatures, kMostIndices);
    return record;
  }
  TallCountRecord record;
  reader.fill(record.id);
  reader.fill(record.home);
  record.witness = reader.text(reader.number(2));
  for (uint64_t left = reader.number(2); left != 0; --left) {
    IndexRange& range = record.ranges.emplace_back();
    reader.fill(range.id);
    for (uint64_t* index : {&range.first, &range.next, &range.end}) *index = reader.number(8);
    if (range.first > range.next || std::max(range.next, range.end) > kMostIndices)
      reader.damaged("it has a range that cannot be");
  }
  reader.finish();
  return record;
}

}  // namespace hashgrove
