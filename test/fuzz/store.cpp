// The key store's files, references and tall keys: what is accepted is sound, and survives being
// written.

#include <algorithm>

#include "provider/store/tall_count.h"
#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {
namespace {

void try_records(Bytes contents) {
  unless_refused(Reason::bad_key_store, [&] {
    const KeyRecord record = KeyRecord::decode(contents);
    const KeyRecord again = KeyRecord::decode(record.encode());
    insist(again.encode() == record.encode() && again.count_id == record.count_id);
    insist(record.reference.signature_bytes() != 0);
  });
  unless_refused(Reason::bad_key_store, [&] {
    insist(std::ranges::equal(CountRecord::decode(contents).encode(), contents));
  });
  unless_refused(Reason::bad_key_store, [&] {
    TallCountRecord record = TallCountRecord::decode(contents, kDraftSets[0]);
    insist(TallCountRecord::decode(record.encode(), kDraftSets[0]).ranges == record.ranges);
    if (const uint64_t left = record.ranges.left(); left != 0) {
      record.ranges.take();
      insist(record.ranges.left() == left - 1);
    }
  });
}

}  // namespace

void run(Bytes input) {
  unless_refused(Reason::bad_key_store,
                 [&] { insist(check_store_format(input) == (as_text(input) == kStoreFormat)); });
  if (const std::optional<RangeMark> mark = RangeMark::parse(std::string(as_text(input))))
    insist(mark->range.first <= mark->range.next);
  try_records(input);
  // With its checksum mended, a change reaches the fields.
  const Bytes fields = input.first(input.size() - std::min(input.size(), sizeof(Sha256)));
  std::vector<uint8_t> mended(fields.begin(), fields.end());
  for (const uint8_t byte : sha256({fields})) mended.push_back(byte);
  try_records(mended);

  std::vector<uint8_t> octets(input.begin(), input.end());
  if (const Bytes start =
          bytes_of(input.size() % 4 == 0 ? "hashgrove reference\1" : "hashgrove tall key\1");
      input.size() % 2 == 0)
    octets.insert(octets.begin(), start.begin(), start.end());
  for (size_t index = 0; index < Algorithm::kCount; ++index) {
    unless_refused(Reason::invalid_key, [&] {
      const auto reference = KeyReference::from_private_key_octets({index}, octets);
      insist(!reference || reference->to_private_key_octets() == octets);
      const auto secret = TallSecret::from_private_key_octets({index}, octets);
      insist(!secret || std::ranges::equal(secret->to_private_key_octets(), octets));
    });
  }
}

}  // namespace hashgrove::fuzz
