// What a caller asks to have signed or verified, in the caller's own terms. It alone turns that
// into M', and chooses a signature's randomness. It owns none of the bytes that it names.
#pragma once

#include "provider/keys/key.h"
#include "provider/signing/workspace.h"

namespace hashgrove {

struct Request {
  enum class Form : uint8_t {
    message,
    digest,     // of the message, for a pre-hash key
    raw,        // M' itself, for a pure key
    forwarded,  // the M' that a client of the service has made, for any key
  };

  Form form = Form::message;
  Bytes context = {};
  Bytes content = {};
  // In place of `content`. One of bytes that are not the caller's own must be changeable.
  Message::Reader reader = {};
  Message::Source source = Message::Source::stable;
  bool deterministic = false;
  Bytes entropy = {};     // in place of fresh randomness, for known answers
  bool checked = false;   // the caller needs fault_check, whatever the settings here
  bool bare_lms = false;  // the signature's format

  size_t signature_bytes(const Key& key) const;
  std::optional<uint64_t> index_of(const Key& key, Bytes signature) const;
  static bool has_bare_size(const Key& key, Bytes signature);

  // Throws if it does not suit the key. The content is not read.
  void check(const Key& key) const;
  // Checks it too. A held key signs only an M' of its algorithm's form, so each reading of one that
  // came ready-made throws at its end if it has another. The result is valid while this is.
  Message encode(const Key& key, Operation operation, Runtime& runtime) const;
  // The n bytes that hedge the signature, or null.
  const uint8_t* randomness(const Key& key, Workspace& workspace) const;

  // How often a reader is called if all goes well.
  static unsigned readings(const Key& key, Operation operation);
  // Whether it must be able to start again, as it does when the service restarts.
  static bool reads_again(const Key& key, Operation operation);
  // Whether it uses up one of the key's signatures. A batch gathers such requests before it reads
  // any of them, and takes their indices together.
  static bool takes_index(const Key& key, Operation operation);
};

}  // namespace hashgrove
