// Keys, signatures and verification for the sets of cpu/tall/sets.h. Each call blocks until it is
// done, may be made on any thread with any stack, and throws Error. Nothing here keeps state: the
// caller answers for the index.
//
// A message is Message::pure() for SP 800-230, and Message::raw() for XMSS and HSS. It may have a
// reader of any length, which is called once, and twice for an SP 800-230 signature. After a fault
// it is called again, and what it then gives is signed only if it is the same.
#pragma once

#include "cpu/tall/sets.h"
#include "provider/config/settings.h"
#include "provider/engine/job_preparer.h"

namespace hashgrove {

class Runtime;

// Called on the caller's thread during long work, at its start and end and some ten times a second
// between, with the share that is done. Returning false ends the work with Reason::cancelled.
using TallProgress = std::function<bool(double done)>;

// Throws if the settings forbid the use of tall keys' secrets. A caller that asks first spends no
// index on a refusal.
void check_tall_signing(const Settings& settings);

struct MadeTallKey {
  std::vector<uint8_t> public_key;
  // For StoredNodes: at most 70 MiB, and 3 MiB up to height 22. They are public, and checked on
  // each use, so they need no sync.
  std::vector<uint8_t> nodes;
  Place place;
};

// The seed has set.seed_bytes().
MadeTallKey generate_tall_key(Runtime& runtime, const TallSet& set, Bytes seed,
                              const TallProgress& progress = {});

// Where a key's nodes are kept. A signature reads a few hundred bytes in a few places.
struct StoredNodes {
  // False if those bytes cannot be had.
  std::function<bool(uint64_t offset, std::span<uint8_t> out)> read;
  // Takes all the nodes, rebuilt because they were damaged or missing. The signature succeeds
  // whether or not they can be stored, unless this throws.
  std::function<void(Bytes nodes)> replace;
};

struct TallSigning {
  uint64_t index = 0;                // XMSS and LMS: the one-time key, which must never sign again
  const uint8_t* entropy = nullptr;  // SP 800-230: n bytes, or null to sign deterministically
  TallProgress progress;
  bool checked = false;  // whoever asked for it needs fault_check, whatever the settings here
};

// Fills `signature`, of set.signature_bytes(), and has verified it; a failure leaves it zero.
// Returns who did the most of it: an XMSS or LMS signature is too little work for a GPU.
Place sign_tall(Runtime& runtime, const TallKey& key, const StoredNodes& nodes,
                const Message& message, const TallSigning& signing, std::span<uint8_t> signature);

// Null if the signature is valid, and otherwise why it is not, in static storage. `set` is the
// algorithm's for SP 800-230, and otherwise set_of_public_key()'s. Always on the calling thread.
const char* tall_signature_problem(Runtime& runtime, const TallSet& set, Bytes public_key,
                                   const Message& message, Bytes signature);

}  // namespace hashgrove
