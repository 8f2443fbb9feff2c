// The tuning profile: one that is accepted has usable numbers, and survives being saved.

#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {

void run(Bytes input) {
  Profile profile;
  try {
    profile = Profile::parse(as_text(input));
  } catch (const Error&) {
    return;
  }
  insist(profile.shape.batch_work != 0 && profile.shape.verify_spread != 0);
  insist(Profile::parse(profile.to_text()).to_text() == profile.to_text());
}

}  // namespace hashgrove::fuzz
