// Memory from which a GPU reads signatures in place, with no copy into its own pinned memory.
#pragma once

#include <mutex>
#include <vector>

#include "provider/base/handles.h"
#include "provider/engine/gpu_launcher.h"

namespace hashgrove {

class SignatureBuffers {
 public:
  static constexpr size_t kMaxBuffers = 64;
  static constexpr size_t kMaxBytes = size_t{16} << 30;

  explicit SignatureBuffers(GpuLauncher& gpu) : gpu_(gpu) {}
  SignatureBuffers(const SignatureBuffers&) = delete;
  SignatureBuffers& operator=(const SignatureBuffers&) = delete;
  ~SignatureBuffers();

  uint8_t* allocate(size_t size);
  void release(const uint8_t* start);

  // Offers the GPU, once it is ready, each buffer that it has not seen. Returns those it has taken.
  std::vector<Bytes> pinned();

 private:
  enum class State : uint8_t { fresh, pinned, declined };
  struct Buffer {
    std::span<uint8_t> pages;
    State state = State::fresh;
  };

  void unmap(const Buffer& buffer) noexcept;

  GpuLauncher& gpu_;
  std::mutex mutex_;
  std::vector<Buffer> buffers_;
};

// Whether one of `buffers` holds all of `bytes`.
bool lies_within(std::span<const Bytes> buffers, Bytes bytes);

}  // namespace hashgrove
