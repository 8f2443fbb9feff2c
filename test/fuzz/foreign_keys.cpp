// Other programs' private keys: whatever is read has a whole seed, and indices within its tree.

#include "provider/keys/key_file.h"
#include "provider/keys/public_forms.h"
#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {
namespace {

template <class Read>
void check_foreign(const Read& read) {
  try {
    const std::optional<ForeignKey> key = read();
    insist(!key ||
           (key->seed.size() == key->set.seed_bytes() && key->range.left() != 0 &&
            key->range.first <= key->range.next && key->range.end <= key->set.max_signatures()));
  } catch (const Error& error) {
    insist(*error.what() != '\0');
  }
}

}  // namespace

void run(Bytes input) {
  const QuietErrors quiet;
  check_foreign([&] { return foreign_key_in(input); });
  if (!is_raw_key(input)) return;
  check_foreign([&] { return read_raw_foreign_key(input, std::nullopt); });
  unless_refused(Reason::invalid_key, [&] { raw_stateful_key(input); });
  // The public key that a key of wolfSSL with these bytes would have.
  if (input.size() < 132) return;
  std::vector<uint8_t> xmss(input.begin() + 64, input.begin() + 132);
  std::ranges::copy(std::array<uint8_t, 4>{0, 0, 0, 1}, xmss.begin());
  check_foreign([&] { return read_raw_foreign_key(input, raw_stateful_key(xmss)); });
}

}  // namespace hashgrove::fuzz
