#include "provider/etcd/layout.h"

#include <algorithm>
#include <chrono>

#include "provider/keys/fields.h"
#include "provider/store/key_rules.h"

namespace hashgrove::etcd {
namespace {

constexpr std::string_view kFormatLine = "hashgrove etcd store 1\n";
constexpr size_t kNumberBytes = 8;
// In place of a folder's witness, which a count of version 1 lacks.
constexpr std::string_view kWitnessName = "etcd";

template <class Read>
auto reading(const std::string& name, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(Reason::bad_key_store, "etcd's entry " + name + " " + error.what());
  }
}

[[noreturn]] void throw_misplaced() {
  throw Error(Reason::bad_key_store, "is damaged: it is another key's");
}

uint64_t first_number_of(const Entry& entry) {
  return FieldReader{bytes_of(entry.value), Reason::bad_key_store, ""}.number(kNumberBytes);
}

Sha256 mark_of(uint64_t generation) { return sha256({encode_generation(generation)}); }

}  // namespace

std::optional<KeyId> id_in(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) ? key_id_from_hex(name.substr(prefix.size())) : std::nullopt;
}

std::string new_format(const StoreKey& key) {
  const std::vector<uint8_t> sealed = key.seal(bytes_of(kSealText), bytes_of(kSealText));
  return std::string(kFormatLine) + std::string(sealed.begin(), sealed.end());
}

void check_format(const std::string& format, const StoreKey& key) {
  if (!format.starts_with(kFormatLine)) {
    throw Error(Reason::bad_key_store, std::string("etcd's entry ") + kFormatName +
                                           " is damaged, or from a later release of Hashgrove");
  }
  if (!key.open(bytes_of(format).subspan(kFormatLine.size()), bytes_of(kSealText)))
    throw Error(Reason::bad_key_store,
                "the store in etcd was sealed with another key than " + key.path());
}

uint64_t generation_in(const Entry& entry) {
  return entry ? reading(kGenerationName, [&] { return first_number_of(entry); }) : 0;
}

SecureBytes encode_generation(uint64_t generation) {
  FieldWriter writer;
  writer.number(generation, kNumberBytes);
  return std::move(writer.out);
}

SecureBytes encode_key(const Entry& old, const KeyRecord* record) {
  using namespace std::chrono;
  const auto now = duration_cast<microseconds>(system_clock::now().time_since_epoch());
  FieldWriter writer;
  writer.number(std::max<uint64_t>(now.count(), saturated_sum(stamp_of(old), 1)), kNumberBytes);
  if (record != nullptr) writer.bytes(record->encode());
  return std::move(writer.out);
}

uint64_t stamp_of(const Entry& entry) {
  return entry.value.size() < kNumberBytes ? 0 : first_number_of(entry);
}

bool has_key(const Entry& entry) { return entry && entry.value.size() != kNumberBytes; }

KeyRecord key_in(const Entry& entry, const KeyId& id) {
  if (!has_key(entry))
    throw Error(Reason::unknown_key, "the store in etcd has no key " + short_id(id));
  return reading(key_name(id), [&] {
    KeyRecord record = KeyRecord::decode(
        bytes_of(entry.value).subspan(std::min(kNumberBytes, entry.value.size())));
    if (record.reference.id() != id) throw_misplaced();
    if (!record.secret.empty()) throw Error(Reason::bad_key_store, "is damaged: it is not sealed");
    return record;
  });
}

uint64_t count_in(const Entry& entry, const KeyId& id) {
  if (!entry) return 0;
  return reading(count_name(id), [&] {
    const CountRecord record = CountRecord::decode(bytes_of(entry.value));
    if (record.id != id) throw_misplaced();
    return record.signatures;
  });
}

SharedRanges SharedRanges::in(const Entry& entry, const KeyId& count_id, uint64_t generation) {
  if (!entry) return {};
  return reading(ranges_name(count_id), [&] {
    TallCountRecord record = TallCountRecord::decode(bytes_of(entry.value), kDraftSets[0]);
    if (record.id != count_id || record.witness != kWitnessName) throw_misplaced();
    return SharedRanges{std::move(record.ranges), record.home == mark_of(generation)};
  });
}

SecureBytes SharedRanges::encode(const KeyId& count_id, uint64_t generation) const {
  return TallCountRecord{count_id, ranges, ready ? mark_of(generation) : Sha256{},
                         std::string(kWitnessName)}
      .encode();
}

bool SharedRanges::absorb(const Ranges& other) {
  const Ranges before = ranges;
  for (const IndexRange& range : other)
    ranges.has(range) ? ranges.raise(range) : ranges.push_back(range);
  return ranges != before;
}

}  // namespace hashgrove::etcd
