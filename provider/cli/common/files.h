// Reading files of any size in little memory, and writing files whole or not at all. "-" is
// standard input or output.
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "cpu/core/hash/secret.h"
#include "provider/engine/message.h"

namespace hashgrove::cli {

struct SecretBytes : std::vector<uint8_t> {
  SecretBytes() = default;
  SecretBytes(SecretBytes&&) = default;
  ~SecretBytes() { wipe(data(), size()); }
};

Descriptor open_for_reading(const std::string& path);

// Reads no more than one byte past the limit.
SecretBytes read_small_file(const std::string& path, size_t limit);

// Whether a path is written as it is, in place of being replaced: a device, a pipe, or one of this
// process's descriptors.
bool is_stream(const std::string& path);
// For work that should not start if its result has nowhere to go.
void check_writable(const std::string& path);
void write_atomically(const std::string& path, Bytes contents);

class InputFile {
 public:
  // What is to be read twice and cannot seek, such as a pipe, is first copied to a temporary file.
  InputFile(const std::string& path, bool twice);

  // From the start, each time.
  void read(const Message::Sink& sink);
  // Throws if the file has been written to since it was opened.
  void check_unchanged() const;

 private:
  void spool();

  Descriptor file_;
  off_t start_;
  struct stat opened_ {};
};

}  // namespace hashgrove::cli
