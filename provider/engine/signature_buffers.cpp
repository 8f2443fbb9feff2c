#include "provider/engine/signature_buffers.h"

#include <sys/mman.h>

#include <algorithm>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

size_t page_bytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

// A spare page follows each buffer, so that the GPU never takes the next one for more of it.
size_t mapped_bytes(size_t buffer_bytes) { return buffer_bytes + page_bytes(); }

}  // namespace

SignatureBuffers::~SignatureBuffers() {
  for (const Buffer& buffer : buffers_) unmap(buffer);
}

uint8_t* SignatureBuffers::allocate(size_t size) {
  if (size == 0 || size > kMaxBytes)
    throw Error(Reason::invalid_parameter, "a buffer has from 1 byte to 16 GiB");
  const std::lock_guard lock(mutex_);
  if (buffers_.size() == kMaxBuffers)
    throw Error(Reason::invalid_parameter, "an engine has at most 64 buffers");
  buffers_.reserve(kMaxBuffers);
  size = (size + page_bytes() - 1) / page_bytes() * page_bytes();
  const size_t mapped = mapped_bytes(size);
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  // After a fork, a write could move a page from under the card, which would read the old one.
  if (madvise(start, mapped, MADV_DONTFORK) != 0) {
    munmap(start, mapped);
    throw std::bad_alloc();
  }
  madvise(start, size, MADV_HUGEPAGE);
  buffers_.push_back({{static_cast<uint8_t*>(start), size}});
  return static_cast<uint8_t*>(start);
}

void SignatureBuffers::release(const uint8_t* start) {
  const std::lock_guard lock(mutex_);
  const auto buffer =
      std::ranges::find_if(buffers_, [&](const Buffer& b) { return b.pages.data() == start; });
  if (buffer == buffers_.end())
    throw Error(Reason::invalid_parameter, "this engine has no such buffer in this process");
  unmap(*buffer);
  buffers_.erase(buffer);
}

std::vector<Bytes> SignatureBuffers::pinned() {
  std::vector<Bytes> taken;
  if (!gpu_.ready()) return taken;
  const std::lock_guard lock(mutex_);
  for (auto& [pages, state] : buffers_) {
    if (state == State::fresh) state = gpu_.pin(pages) ? State::pinned : State::declined;
    if (state == State::pinned) taken.emplace_back(pages);
  }
  return taken;
}

void SignatureBuffers::unmap(const Buffer& buffer) noexcept {
  if (buffer.state == State::pinned) gpu_.unpin(buffer.pages);
  munmap(buffer.pages.data(), mapped_bytes(buffer.pages.size()));
}

bool lies_within(std::span<const Bytes> buffers, Bytes bytes) {
  return std::ranges::any_of(buffers, [&](Bytes buffer) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(buffer.data());
    return offset <= buffer.size() && bytes.size() <= buffer.size() - offset;
  });
}

}  // namespace hashgrove
