// The key store's files and references: what is accepted is sound, and survives being written.

#include <algorithm>

#include "provider/store/records.h"
#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {
namespace {

template <class Body>
void unless_refused(Reason reason, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    insist(error.reason() == reason);
  }
}

void try_records(Bytes contents) {
  unless_refused(Reason::bad_key_store, [&] {
    const KeyRecord record = KeyRecord::decode(contents);
    const KeyRecord again = KeyRecord::decode(record.encode());
    insist(again.encode() == record.encode() && again.count_id() == record.count_id());
    insist(record.reference.signature_bytes() != 0);
  });
  unless_refused(Reason::bad_key_store, [&] {
    insist(std::ranges::equal(CountRecord::decode(contents).encode(), contents));
  });
}

}  // namespace

void run(Bytes input) {
  unless_refused(Reason::bad_key_store, [&] {
    check_store_format(input);
    insist(as_text(input) == kStoreFormat);
  });
  try_records(input);
  // With its checksum mended, a change reaches the fields.
  const Bytes fields = input.first(input.size() - std::min(input.size(), sizeof(Sha256)));
  std::vector<uint8_t> mended(fields.begin(), fields.end());
  for (const uint8_t byte : sha256({fields})) mended.push_back(byte);
  try_records(mended);

  std::vector<uint8_t> octets(input.begin(), input.end());
  if (const Bytes start = bytes_of("hashgrove reference\1"); input.size() % 4 == 0)
    octets.insert(octets.begin(), start.begin(), start.end());
  for (size_t index = 0; index < Algorithm::kCount; ++index) {
    unless_refused(Reason::invalid_key, [&] {
      const auto reference = KeyReference::from_private_key_octets({index}, octets);
      insist(!reference || reference->to_private_key_octets() == octets);
    });
  }
}

}  // namespace hashgrove::fuzz
