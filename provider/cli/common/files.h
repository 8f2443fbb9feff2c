// Reading files of any size in little memory, and writing files whole or not at all. "-" is
// standard input or output.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "cpu/core/hash/secret.h"
#include "provider/engine/message.h"
#include "provider/keys/secure_bytes.h"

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
// Whether that many such files are sure to fit there. Of a stream nobody can tell.
bool has_room(const std::string& path, size_t files, size_t bytes_each);
void write_atomically(const std::string& path, Bytes contents);
// A file for its owner alone. `make` is called once there is room for `most`
// bytes, since what it gives may be had only once.
void write_secret_file(const std::string& path, size_t most,
                       const std::function<SecureBytes()>& make);

// Throws if two of the paths are one pipe, socket or terminal, of which the second reader would get
// what the first has left.
void check_read_once(std::span<const std::string> paths);

class InputFile {
 public:
  explicit InputFile(const std::string& path);

  // Lets read() be called more than once. What cannot be rewound, such as a pipe, is read to its
  // end now, and kept in memory or in a temporary file.
  void keep();
  // A release may have more files than a process has descriptors.
  void close_between_readings();
  // From the start, each time. It throws if that is gone, or if a file that must stay unchanged has
  // been written to or replaced since it was opened.
  void read(const Message::Sink& sink, bool must_stay_unchanged = false);

 private:
  void check_unchanged(const Descriptor& file) const;

  std::string path_;  // empty unless it can be opened again
  Descriptor file_;
  struct stat opened_ {};
  std::optional<off_t> start_;  // if it can be rewound
  std::optional<std::vector<uint8_t>> kept_;
  bool used_ = false;
};

}  // namespace hashgrove::cli
